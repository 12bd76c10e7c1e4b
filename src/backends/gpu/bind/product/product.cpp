#include "backends/gpu/bind/product/product.h"

#include <algorithm>
#include <bit>

#include "backends/gpu/bind/product/tiling.h"

namespace skerry::gpu {
namespace {

using Axis = Factor::Axis;

void add_window(Launch& launch, const ConvShape& shape) {
  const auto& [down, across] = std::tie(shape.window[0], shape.window[1]);
  launch.define("CHANNELS", shape.in_channels)
      .define("PIXEL_STRIDE", shape.groups * shape.in_channels)
      .define("KERNEL_WIDTH", across.kernel)
      .define("TAPS", down.kernel * across.kernel)
      .define("STRIDE_Y", down.stride)
      .define("STRIDE_X", across.stride)
      .define("DILATION_Y", down.dilation)
      .define("DILATION_X", across.dilation)
      .size("HEIGHT", down.size)
      .size("WIDTH", across.size)
      .size("OUT_HEIGHT", down.out)
      .size("OUT_WIDTH", across.out)
      .size("PAD_TOP", down.pad_begin)
      .size("PAD_LEFT", across.pad_begin);
}

/// Tells factors.glsl how to read one side, whose `name` is "a" or "b".
void add_factor(Launch& launch, const Product& p, const Factor& f, const std::string& name,
                Index outer) {
  const std::string side = name == "a" ? "A" : "B";
  const auto add_axis = [&](std::string_view which, Axis axis, Index stride) {
    const std::string macro = format("{}_{}", side, which);
    if (axis == Axis::strided) launch.size(macro + "_STRIDE", stride);
    launch.define(macro + "(i)", axis == Axis::pixels    ? "pixel_at(i)"
                                 : axis == Axis::taps    ? "tap_at(i)"
                                 : axis == Axis::weights ? "weight_at(i)"
                                                         : format("along(i, {}_STRIDE)", macro));
  };
  add_axis("OUTER", f.outer, f.outer_stride);
  add_axis("DEPTH", f.depth, f.depth_stride);
  add_batch_start(launch, name + "_start", p.batch, f.batch_strides);
  if (f.elements) launch.read(name, *f.elements);

  const bool is_image = f.outer == Axis::pixels || f.depth == Axis::pixels;
  const bool runs_deep = f.depth == Axis::strided ? f.depth_stride == 1 : f.depth != Axis::pixels;
  const auto [along, across] = runs_deep ? std::pair(f.depth_stride, f.outer_stride)
                                         : std::pair(f.outer_stride, f.depth_stride);
  const bool is_wide = is_image ? p.window->in_channels % 4 == 0
                                : f.depth == Axis::strided && along == 1 &&
                                      all_whole_quads({across, runs_deep ? p.depth : outer}) &&
                                      all_whole_quads(f.batch_strides);
  const auto has_padding = [](const WindowAxis& s) {
    return s.pad_begin > 0 || (s.out - 1) * s.stride - s.pad_begin + reach(s) > s.size;
  };
  launch.define(side + "_QUADS_RUN_DEEP", runs_deep)
      .define(side + "_IS_WIDE", is_wide)
      .define(side + "_IS_PADDED", is_image && std::ranges::any_of(p.window->window, has_padding));
}

/// For product_result.glsl. The launch stores partial sums if it gets an operand for them.
void add_result(Launch& launch, const Product& p, const Epilogue& epilogue, Index splits,
                const std::optional<Operand>& partial) {
  launch.size("ROWS", p.rows)
      .size("COLUMNS", p.columns)
      .size("BATCHES", element_count(p.batch))
      .define("IS_PARTIAL", partial.has_value());
  if (splits > 1) {
    launch.argument("SPLITS", splits);
  } else {
    launch.define("SPLITS", 1);
  }
  if (partial) {
    launch.write("partial", *partial);
    return;
  }
  const Index stride = p.result.matrix.row_stride;
  launch.size("RESULT_STRIDE", stride)
      .define("RESULT_IS_WIDE",
              all_whole_quads({stride, p.columns}) && all_whole_quads(p.result.strides));
  add_bias(launch, p.bias);
  add_batch_start(launch, "result_start", p.batch, p.result.strides);
  epilogue.attach(launch);
}

}  // namespace

Launch sum_splits(const Product& p, const Epilogue& epilogue, Index splits,
                  const Operand& partial) {
  const auto parts = static_cast<Index>(
      std::min(std::bit_ceil(static_cast<std::uint64_t>(divide_up(splits, 8))), 32UL));
  Launch launch("sum_splits.glsl");
  launch.read("partial", partial)
      .define("PARTS", parts)
      .blocks(divide_up(partial.size / splits / 4, Launch::default_threads / parts));
  add_result(launch, p, epilogue, splits, {});
  return launch;
}

Factor Factor::of(std::optional<Operand> elements, const MatrixBatch& matrices, bool is_right) {
  const auto [row_stride, column_stride] = matrices.matrix;
  return {.elements = std::move(elements),
          .batch_strides = matrices.strides,
          .outer_stride = is_right ? column_stride : row_stride,
          .depth_stride = is_right ? row_stride : column_stride};
}

bool all_whole_quads(const Ints& strides) {
  return std::ranges::all_of(strides, [](Index stride) { return stride % 4 == 0; });
}

std::optional<MatrixTile> matrix_unit(const Binding& io) {
  if (io.precision() == Precision::f32) return {};
  return io.precision() == Precision::tf32 ? io.device().tf32_tile : io.device().fp16_tile;
}

void add_bias(Launch& launch, const std::optional<Operand>& bias) {
  launch.define("WITH_BIAS(sum, bias)", bias ? "((sum) + (bias))" : "(sum)");
  if (bias) launch.read("bias", *bias);
}

void add_batch_start(Launch& launch, std::string_view name, const Shape& batch,
                     const Shape& strides) {
  std::string body;
  for (std::size_t axis = batch.size(); axis-- > 0;) {
    const std::string size = format("{}_size{}", name, axis);
    const std::string stride = format("{}_stride{}", name, axis);
    launch.size(stride, strides[axis]);
    if (axis > 0) launch.size(size, batch[axis]);
    body += axis > 0 ? format("at += i % {0} * {1}; i /= {0}; ", size, stride)
                     : format("at += i * {}; ", stride);
  }
  launch.code(format("inline int {}(int i) {{ int at = 0; {}return at; }}", name, body));
}

Launches product_launches(Binding& io, const Product& p, const Epilogue& epilogue, bool is_exact) {
  ProductSizes sizes = {element_count(p.batch), p.rows, p.columns, p.depth};
  if (sizes.batches * p.rows * p.columns == 0) return {};
  const DeviceInfo& device = io.device();
  sizes.is_tf32 = io.precision() == Precision::tf32;
  if (!is_exact) sizes.unit = matrix_unit(io);
  const auto [tile, most_splits] = choose_tiling(sizes, device);
  const Index steps = std::max<Index>(divide_up(p.depth, tile.depth), 1);
  const Index split_steps = divide_up(steps, most_splits);
  const Index splits = divide_up(steps, split_steps);
  io.describe(!sizes.unit     ? "product"
              : sizes.is_tf32 ? "product in tf32"
                              : "product in fp16",
              sizes.batches * p.rows * p.columns * p.depth);

  Launch launch(sizes.unit ? "unit_product.glsl" : "product.glsl", threads_of(tile, sizes, device));
  launch.define("TILE_ROWS", tile.rows)
      .define("TILE_COLUMNS", tile.columns)
      .define("TILE_DEPTH", tile.depth)
      .define("THREAD_ROWS", tile.thread_rows)
      .define("THREAD_COLUMNS", tile.thread_columns)
      .define("SLICES", tile.slices)
      .resident_blocks(tile.resident)
      .size("DEPTH", p.depth)
      .argument("SPLIT_STEPS", split_steps)
      .blocks(sizes.batches * splits * divide_up(p.rows, tile.rows) *
              divide_up(p.columns, tile.columns));
  if (sizes.unit) {
    launch.define("UNIT_ROWS", sizes.unit->rows)
        .define("UNIT_COLUMNS", sizes.unit->columns)
        .define("UNIT_DEPTH", sizes.unit->depth)
        .define("TF32", sizes.is_tf32);
  }
  if (p.window) add_window(launch, *p.window);
  add_factor(launch, p, p.a, "a", p.rows);
  add_factor(launch, p, p.b, "b", p.columns);

  std::optional<Operand> partial;
  if (splits > 1)
    partial = io.temporary(DType::f32, splits * sizes.batches * p.rows * round_up(p.columns, 4));
  add_result(launch, p, epilogue, splits, partial);
  Launches launches = {std::move(launch)};
  if (partial) launches.push_back(sum_splits(p, epilogue, splits, *partial));
  return launches;
}

}  // namespace skerry::gpu
