#include <bit>

#include "backends/gpu/bind/product/product.h"
#include "core/ops/lowered/products.h"

namespace skerry::gpu {
namespace {

using AttentionSizes = ops::Attention::Layout;

/// The macros of attention.glsl.
struct AttentionTile {
  int lanes;
  int thread_queries;

  int threads() const { return std::min(16 * lanes, 128); }
  Index queries() const { return Index{threads() / lanes} * thread_queries; }
  Index keys() const { return Index{4} * lanes; }
};

/// The largest that fits shared memory, and still gives each compute unit work.
AttentionTile choose_tile(const AttentionSizes& s, const DeviceInfo& device) {
  const Index widest = divide_up(std::max<Index>({s.depth, s.columns, 1}), 4);
  const auto lanes = static_cast<int>(std::bit_ceil(static_cast<unsigned>(widest)));
  AttentionTile t = {std::min({lanes, device.subgroup, 16}), 1};
  const auto fits = [&] {
    const Index quads = (t.queries() + t.keys()) * (widest | 1) + t.queries() * (t.lanes + 1);
    return 16 * quads <= device.shared_bytes;
  };
  while (!fits() && t.lanes > 1) t.lanes /= 2;
  const auto is_busy = [&] {
    return t.queries() < 2 * s.queries &&
           element_count(s.batch) * divide_up(s.queries, t.queries()) >= device.compute_units;
  };
  t.thread_queries = 4;
  while (t.thread_queries > 1 && !(fits() && is_busy())) t.thread_queries /= 2;
  return t;
}

/// Gives the kernel where the matrices called `name` lie. Their rows have `width` elements.
void add_matrices(Launch& launch, const std::string& name, const Shape& batch,
                  const MatrixBatch& matrices, Index width) {
  const auto [row_stride, stride] = matrices.matrix;
  add_batch_start(launch, name + "_start", batch, matrices.strides);
  launch.size(name + "_row_stride", row_stride)
      .size(name + "_stride", stride)
      .define(name + "_is_wide", stride == 1 && all_whole_quads({row_stride, width}) &&
                                     all_whole_quads(matrices.strides));
}

/// For attention_result.glsl.
void add_attention_result(Launch& launch, const ops::Attention& op, const Binding& io,
                          const AttentionSizes& s, Index splits, bool is_partial) {
  launch.size("QUERIES", s.queries)
      .size("KEYS", s.keys)
      .size("SPLITS", splits)
      .define("COLUMNS", s.columns)
      .define("ZEROES_NAN", op.zeroes_nan)
      .define("IS_PARTIAL", is_partial);
  if (is_partial) return;
  launch.write("y", io.out());
  add_matrices(launch, "y", s.batch, s.y, s.columns);
}

Kernel bind(const ops::Attention& op, Binding& io) {
  using enum ops::Attention::Input;
  const AttentionSizes s = op.layout(io);
  if (io.out_size() == 0) return {};
  const Index rows = element_count(s.batch) * s.queries;
  io.describe("attention", rows * s.keys * (s.depth + s.columns));

  const AttentionTile tile = choose_tile(s, io.device());
  const Index blocks = element_count(s.batch) * divide_up(s.queries, tile.queries());
  const Index tiles = std::max<Index>(divide_up(s.keys, tile.keys()), 1);
  // The merge costs as much as a few tiles.
  const Index most_splits =
      tiles > 4 ? std::max<Index>(2 * io.device().compute_units / blocks, 1) : 1;
  const Index split_tiles = divide_up(tiles, most_splits);
  const Index splits = divide_up(tiles, split_tiles);

  Launch launch("attention.glsl", tile.threads());
  launch.define("LANES", tile.lanes)
      .define("THREAD_QUERIES", tile.thread_queries)
      .define("DEPTH", s.depth)
      .define("HAS_MASK", io.has(mask))
      .number("SCALE", op.scale)
      .size("SPLIT_TILES", split_tiles)
      .blocks(blocks * splits);
  add_attention_result(launch, op, io, s, splits, splits > 1);
  MatrixBatch key_rows = s.k;
  std::swap(key_rows.matrix.row_stride, key_rows.matrix.column_stride);
  launch.read("q", io.in(queries)).read("k", io.in(keys)).read("v", io.in(values));
  add_matrices(launch, "q", s.batch, s.q, s.depth);
  add_matrices(launch, "k", s.batch, key_rows, s.depth);
  add_matrices(launch, "v", s.batch, s.v, s.columns);
  if (io.has(mask)) {
    const MatrixBatch& masks = s.mask;
    launch.read("mask", io.in(mask))
        .size("MASK_ROW_STRIDE", masks.matrix.row_stride)
        .size("MASK_STRIDE", masks.matrix.column_stride);
    add_batch_start(launch, "mask_start", s.batch, masks.strides);
  }
  if (splits == 1) return io.kernel(std::move(launch));

  const Index quads = divide_up(s.columns, 4);
  const Operand partial = io.temporary(DType::f32, rows * splits * 4 * (quads + 1));
  Launch merge("merge_attention.glsl");
  merge.read("partial", partial).items(rows * quads);
  add_attention_result(merge, op, io, s, splits, false);
  return io.kernel({std::move(launch.write("partial", partial)), std::move(merge)});
}

}  // namespace

Binders attention_binders() { return {binder<ops::Attention, bind>()}; }

}  // namespace skerry::gpu
