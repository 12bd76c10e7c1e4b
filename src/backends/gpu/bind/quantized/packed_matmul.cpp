// Products with packed weights, and the unpacking of gathered rows.

#include "core/ops/lowered/packed_matmul.h"

#include <algorithm>
#include <numeric>

#include "backends/gpu/bind/product/product.h"
#include "core/ops/tensor/bit_packing.h"

namespace skerry::gpu {
namespace {

using Packed = ops::PackedMatMul;

/// With more rows than this, sharing the unpacked weights in a tile pays.
constexpr Index most_gemv_rows = 8;

/// For packed_matrix.glsl.
void add_matrix(Launch& launch, const ops::PackedMatrix& matrix, const Binding& io) {
  launch.read("codes", io.in(Packed::codes))
      .read("scales", io.in(Packed::scales))
      .define("BITS", matrix.bits)
      .define("BLOCK", matrix.block)
      .define("HAS_ZERO_POINTS", io.has(Packed::zero_points));
  if (io.has(Packed::zero_points)) launch.read("zero_points", io.in(Packed::zero_points));
}

Launch gemv_launch(const ops::PackedMatrix& m, Index rows, const Binding& io) {
  const Index words = std::gcd(m.block_bytes() / 4, 4);
  const Index chunks = divide_up(m.depth * m.bits, 32 * words);
  const Index tile_rows = rows > 2 ? 4 : rows;
  // The depth is shared among as many threads as it takes to fill the device. Where the filters
  // alone do that, a thread takes two, which halves its loads of the rows.
  const Index wanted_threads = Index{1024} * io.device().compute_units;
  const Index thread_filters = 2 * m.filters >= wanted_threads / 2 && tile_rows < 4 ? 2 : 1;
  Index lanes = 4;
  while (lanes < std::min<Index>(chunks, Launch::default_threads) &&
         m.filters * lanes < wanted_threads) {
    lanes *= 2;
  }
  const Index most_turns = std::max<Index>(4 / (thread_filters * tile_rows), 1);
  const Index all_turns = divide_up(chunks, lanes);
  const Index tile_filters = Launch::default_threads / lanes * thread_filters;

  Launch launch("packed_gemv.glsl");
  add_matrix(launch, m, io);
  launch.read("x", io.in(Packed::x))
      .define("DEPTH", m.depth)
      .define("FILTERS", m.filters)
      .define("WORDS", words)
      .define("TILE_ROWS", tile_rows)
      .define("THREAD_FILTERS", thread_filters)
      .define("SLICES", lanes / 4)
      .define("TURNS", divide_up(all_turns, divide_up(all_turns, most_turns)))
      .resident_blocks(2)
      .define("HAS_BIAS", io.has(Packed::bias))
      .size("ROWS", rows)
      .blocks(divide_up(rows, tile_rows) * divide_up(m.filters, tile_filters));
  if (io.has(Packed::bias)) launch.read("bias", io.in(Packed::bias));
  return launch;
}

Kernel bind(const Packed& op, Binding& io) {
  const ops::PackedMatrix& m = op.matrix;
  const Index rows = io.size(Packed::x) / m.depth;
  const Epilogue epilogue(io, op.epilogue, Packed::first_operand,
                          to_shape(m.geometry().output(io)));
  if (rows == 0) return epilogue.kernel({});
  Launches launches;
  if (rows <= most_gemv_rows) {
    epilogue.attach(launches.emplace_back(gemv_launch(m, rows, io)));
  } else {
    Product p = {{}, rows, m.filters, m.depth};
    p.a = Factor::of(io.in(Packed::x), {{}, {m.depth, 1}}, false);
    p.b = Factor::of({}, {{}, {1, m.blocks() * m.block}}, true);
    p.result = {{}, {m.filters, 1}};
    if (io.has(Packed::bias)) p.bias = io.in(Packed::bias);
    launches = product_launches(io, p, epilogue);
    add_matrix(launches[0], m, io);
    launches[0].code("#include \"packed_matrix.glsl\"");
  }
  io.describe(rows <= most_gemv_rows ? "packed gemv" : "packed product",
              rows * m.filters * m.depth);
  return epilogue.kernel(std::move(launches));
}

std::string object(const Packed& op, const ops::Operands& /*io*/) {
  const ops::PackedMatrix& m = op.matrix;
  constexpr Index most_codes = 2'000'000'000;
  return m.filters * m.blocks() * m.block > most_codes
             ? "it has more weights than a GPU's kernels can count"
             : "";
}

Kernel bind(const ops::BitPacking& op, Binding& io) {
  io.describe("unpack");
  Launch launch("unpack_codes.glsl");
  launch.read("x", io.in(0))
      .write("y", io.out())
      .define("BITS", op.width)
      .size("ROW_CODES", io.out_shape().back())
      .size("ROW_BYTES", io.shape(0).back())
      .items(io.out_size());
  return io.kernel(std::move(launch));
}

std::string object(const ops::BitPacking& op, const ops::Operands& io) {
  const bool is_plain = io.inputs() == 2 && io.dtype(0) == DType::u8 && op.group == 1 &&
                        op.radix == Index{1} << op.width && 8 % op.width == 0 &&
                        ops::normalize_axis(op.axis, io.rank(0)) == io.rank(0) - 1;
  return is_plain ? "" : "the GPU only unpacks codes of 1, 2, 4 or 8 bits, along the last axis";
}

}  // namespace

Binders packed_matmul_binders() {
  return {binder<Packed, bind, object>(), binder<ops::BitPacking, bind, object>()};
}

}  // namespace skerry::gpu
