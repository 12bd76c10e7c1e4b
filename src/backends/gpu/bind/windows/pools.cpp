// The kernels of pools, and of the overlap-add that is their transpose.

#include <numeric>

#include "backends/gpu/bind/binders.h"
#include "backends/gpu/bind/tensor/lanes.h"
#include "backends/gpu/bind/windows/window.h"
#include "core/ops/lowered/layers.h"
#include "core/ops/nn/convolution.h"
#include "core/ops/tensor/indexing.h"

namespace skerry::gpu {
namespace {

std::string axes_objection(std::size_t axes) {
  if (axes <= window_axes.size()) return {};
  return format("the GPU's windows have at most {} axes", window_axes.size());
}

template <class T>
std::string pool_objection(const T& op, const ops::Operands& io) {
  const bool of_bytes = io.dtype(0) == DType::u8 || io.dtype(0) == DType::i8;
  if (io.dtype(0) != DType::f32 && (!of_bytes || op.pooling != Pooling::maximum))
    return float32_objection(io);
  return axes_objection(op.window.kernel.size());
}

Launch pool_launch(Binding& io, Pooling pooling, const Window& window, Index channels) {
  io.describe("pool");
  const DType dtype = io.dtype(0);
  const float lowest = dtype == DType::u8 ? 0 : dtype == DType::i8 ? -128 : -INFINITY;
  Launch launch("pool.glsl", 128);
  const Index lanes = use_lanes(launch, dtype, channels, "float");
  define_window(launch, window);
  return launch.read("x", io.in(0))
      .write("y", io.out())
      .define("AVERAGES", pooling != Pooling::maximum)
      .define("COUNTS_PADDING", pooling == Pooling::padded_average)
      .define("FINDS_INDICES", io.outputs() > 1)
      .number("IDENTITY", pooling == Pooling::maximum ? lowest : 0)
      .size("CHANNELS", channels)
      .items(io.out_size() / lanes);
}

Kernel bind(const ops::Pool& op, Binding& io) {
  io.allow_row_stride();
  const Dims& x = io.dims(0);
  return io.kernel(
      pool_launch(io, op.pooling, image_window(op.window, op.window.kernel, x), x.back().value()));
}

Kernel bind(const ops::ChannelsFirstPool& op, Binding& io) {
  const Window window = op.window.window(ops::spatial(io.dims(0)), to_dims(op.window.kernel));
  Launch launch = pool_launch(io, op.pooling, window, 1);
  if (io.outputs() > 1)
    launch.write("indices", io.out(1)).define("COLUMN_MAJOR", op.column_major_indices);
  return io.kernel(std::move(launch));
}

/// Input 0 has the terms of each image as [pixels..., taps, channels], or with `taps_first` as
/// [taps, pixels...] for one channel.
Launch overlap_launch(Binding& io, const Window& window, Index channels, bool taps_first) {
  io.describe("overlap-add");
  const Index taps = volume(window, &WindowAxis::kernel);
  const Index pixels = volume(window, &WindowAxis::out);
  Launch launch("overlap_add.glsl");
  const Index lanes = use_lanes(launch, DType::f32, channels);
  define_window(launch, window);
  const Window all = with_all_axes(window);
  for (std::size_t i = 0; i < all.size(); ++i) {
    launch.define(format("PERIOD_{}", window_axes[i]),
                  all[i].stride / std::gcd(all[i].stride, all[i].dilation));
  }
  return launch.read("x", io.in(0))
      .write("y", io.out())
      .size("CHANNELS", channels)
      .size("TAP_STRIDE", taps_first ? pixels : channels)
      .size("PIXEL_STRIDE", taps_first ? 1 : taps * channels)
      .size("IMAGE_STRIDE", pixels * taps * channels)
      .items(io.out_size() / lanes);
}

std::string overlap_objection(const ops::OverlapAdd& op, const ops::Operands& io) {
  return io.dtype(0) == DType::f32 ? axes_objection(op.axes) : float32_objection(io);
}

Kernel bind(const ops::OverlapAdd& op, Binding& io) {
  if (io.out_size() == 0) return {};
  io.allow_row_stride();
  Launch launch = overlap_launch(io, op.transposed(io.shape(0)), io.out_shape().back(), false);
  read_if_given(launch, io, 1, "bias", "HAS_BIAS");
  return io.kernel(std::move(launch));
}

std::string col2im_objection(const ops::Col2Im& /*op*/, const ops::Operands& io) {
  return io.dtype(0) == DType::f32 ? axes_objection(io.size(1)) : float32_objection(io);
}

Kernel bind(const ops::Col2Im& op, Binding& io) {
  const Window window = op.window.window(io.elements(1), io.elements(2));
  return io.kernel(overlap_launch(io, window, 1, true).define("HAS_BIAS", 0));
}

}  // namespace

Binders pool_binders() {
  return {binder<ops::Pool, bind, pool_objection>(),
          binder<ops::ChannelsFirstPool, bind, pool_objection>(),
          binder<ops::OverlapAdd, bind, overlap_objection>(),
          binder<ops::Col2Im, bind, col2im_objection>()};
}

}  // namespace skerry::gpu
