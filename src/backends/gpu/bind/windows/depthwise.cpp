// The kernels of depthwise convolutions, and of the gradients of their weights.

#include "backends/gpu/lower/depthwise.h"

#include "backends/gpu/bind/binders.h"
#include "backends/gpu/bind/product/product.h"
#include "backends/gpu/bind/tensor/lanes.h"
#include "backends/gpu/bind/tensor/strided_copy.h"
#include "backends/gpu/bind/windows/window.h"

namespace skerry::gpu {
namespace {

constexpr int depthwise_threads = 128;

/// Outputs of a thread, or taps of a chunk.
struct Patch {
  Index height;
  Index width;
};

/// How many patches cover one member of a window, such as `&WindowAxis::out`.
Index patches_in(const Window& window, Index WindowAxis::* member, Patch patch) {
  return divide_up(window[0].*member, patch.height) * divide_up(window[1].*member, patch.width);
}

/// As much of `most` as saves loads: neighbours share no pixels along a dilated axis, or one whose
/// stride reaches past the kernel.
Patch tile_within(const Window& window, Patch most) {
  const auto side = [](const WindowAxis& s, Index wanted) {
    if (s.dilation > 1 || s.stride >= s.kernel || s.stride > 2 || s.out == 1) return Index{1};
    return s.stride == 2 ? std::min<Index>(wanted, 2) : wanted;
  };
  return {side(window[0], most.height), side(window[1], most.width)};
}

/// The whole kernel if it has at most `most_taps`, and else a row or a part of one.
Patch chunk_of(const Window& window, Index most_taps) {
  const Index width = window[1].kernel;
  if (window[0].kernel * width <= most_taps) return {window[0].kernel, width};
  return {1, divide_up(width, divide_up(width, 8))};
}

/// Gives the kernel what depthwise_window.glsl needs, but for the lanes.
void define_layer(Launch& launch, const ConvShape& shape, Patch tile, Patch chunk) {
  define_window(launch, shape.window);
  launch.define("FILTERS", shape.groups * shape.out_channels)
      .define("MULTIPLIER", shape.out_channels)
      .define("TILE_H", tile.height)
      .define("TILE_W", tile.width)
      .define("CHUNK_H", chunk.height)
      .define("CHUNK_W", chunk.width);
}

Kernel bind(const DepthwiseConv& op, Binding& io) {
  using enum ops::Conv::Input;
  if (io.out_size() == 0) return {};
  Launches launches;
  const ShapedOperand image = layer_input(op.conv, io, launches);
  const ConvShape shape = op.conv.geometry.shape(to_dims(image.shape));
  io.describe("depthwise", shape.macs());
  const Epilogue epilogue(io, op.conv.epilogue, op.conv.first_epilogue_operand(),
                          to_shape(op.conv.geometry.output(to_dims(image.shape))));
  Launch launch("depthwise.glsl", depthwise_threads);
  const Index filters = shape.groups * shape.out_channels;
  const Index per_tile = filters / use_lanes(launch, DType::f32, filters, "float");
  const auto threads_with = [&](Patch tile) {
    return shape.batch * patches_in(shape.window, &WindowAxis::out, tile) * per_tile;
  };

  // The largest tile that leaves each multiprocessor two blocks. Large kernels need the registers.
  const bool is_small = volume(shape.window, &WindowAxis::kernel) <= 9;
  Patch tile = {1, 1};
  for (const Patch most : {Patch{1, 2}, is_small ? Patch{2, 2} : Patch{1, 4}, Patch{2, 4}}) {
    const Patch larger = tile_within(shape.window, most);
    if (threads_with(larger) >= 2 * depthwise_threads * io.device().compute_units) tile = larger;
  }
  define_layer(launch, shape, tile, chunk_of(shape.window, tile.height * tile.width > 1 ? 9 : 25));
  launch.read("x", image.elements).read("weights", io.in(weights)).items(threads_with(tile));
  read_if_given(launch, io, bias, "bias", "HAS_BIAS");
  epilogue.attach(launch);
  launches.push_back(std::move(launch));
  return epilogue.kernel(std::move(launches));
}

Kernel bind(const DepthwiseGradient& op, Binding& io) {
  using enum ops::FilterGradient::Input;
  constexpr Index columns = 8;  // Of threads, which then load whole cache lines
  constexpr Index rows = depthwise_threads / columns;
  const ConvShape shape = op.gradient.geometry.shape(io.dims(x));
  io.describe("depthwise gradient", shape.macs());
  if (io.size(output_gradient) == 0) return io.kernel(fill(io.out()));

  Launch launch("depthwise_gradient.glsl", depthwise_threads);
  const Index filters = shape.groups * shape.out_channels;
  const Index groups =
      divide_up(filters / use_lanes(launch, DType::f32, filters, "float"), columns);
  const Index room = io.device().shared_bytes / (16 * depthwise_threads);
  const Patch tile = tile_within(shape.window, {1, 4});
  const Patch chunk = chunk_of(shape.window, std::min<Index>(room, 9));
  const Index blocks = groups * patches_in(shape.window, &WindowAxis::kernel, chunk);
  const Index tiles = shape.batch * patches_in(shape.window, &WindowAxis::out, tile);
  const Index wanted = divide_up(6 * io.device().compute_units, blocks);
  const Index per_split = round_up(divide_up(tiles, wanted), rows);
  const Index splits = divide_up(tiles, per_split);
  const Index pitch = round_up(io.out_size(), 4);
  const Operand parts = splits > 1 ? io.temporary(DType::f32, splits * pitch) : io.out();
  define_layer(launch, shape, tile, chunk);
  Launches launches = {launch.read("x", io.in(x))
                           .read("gradient", io.in(output_gradient))
                           .write("y", parts)
                           .define("COLUMNS", columns)
                           .size("TILES", tiles)
                           .define("SPLIT_PITCH", pitch)
                           .size("TILES_PER_SPLIT", per_split)
                           .blocks(blocks * splits)};
  if (splits > 1) {
    const Product row = {
        .batch = {1}, .rows = 1, .columns = io.out_size(), .depth = 0, .result = {{0}, {0, 1}}};
    launches.push_back(
        sum_splits(row, Epilogue(io, {}, io.inputs(), io.out_shape()), splits, parts));
  }
  return io.kernel(std::move(launches));
}

}  // namespace

Binders depthwise_binders() {
  return {binder<DepthwiseConv, bind>(), binder<DepthwiseGradient, bind>()};
}

}  // namespace skerry::gpu
