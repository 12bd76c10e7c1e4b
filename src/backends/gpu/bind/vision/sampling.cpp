// Kernels that sample an image at computed points, or over regions of interest.

#include "core/ops/vision/sampling.h"

#include <bit>

#include "backends/gpu/bind/binders.h"
#include "backends/gpu/bind/tensor/lanes.h"

namespace skerry::gpu {
namespace {

constexpr int most_sampled_axes = 3;

float float_in(Index reported) { return std::bit_cast<float>(static_cast<std::int32_t>(reported)); }

/// Gives the kernel the spatial sizes of a channels-last `image`, the innermost first.
void define_sides(Launch& launch, const Shape& image) {
  const Shape sides = ops::inner_part(image);
  launch.define("AXES", std::ssize(sides));
  for (int axis = 0; axis < most_sampled_axes; ++axis)
    launch.size(format("SIZE_{}", axis), axis < std::ssize(sides) ? sides.rbegin()[axis] : 1);
}

std::string grid_objection(const ops::GridSample& /*op*/, const ops::Operands& io) {
  const int axes = io.rank(0) - 2;
  if (axes >= 1 && axes <= most_sampled_axes) return float32_objection(io);
  return format("the GPU samples images of 1 to {} axes", most_sampled_axes);
}

Kernel bind(const ops::GridSample& op, Binding& io) {
  using enum PointSampler::Filter;
  using enum PointSampler::Outside;
  if (io.out_size() == 0) return {};
  io.describe("sample");
  const Index channels = io.shape(0).back();
  Launch launch = pick_launch("grid_sample.glsl", io.out(), channels, true);
  define_sides(launch, io.shape(0));
  return io.kernel(launch.read("x", io.in(0))
                       .read("grid", io.in(1))
                       .define("TAPS", op.filter == cubic    ? 4
                                       : op.filter == linear ? 2
                                                             : 1)
                       .define("ALIGNED", op.aligned)
                       .define("OUTSIDE", static_cast<Index>(op.outside))
                       .define("ZEROS", static_cast<Index>(zeros))
                       .define("BORDER", static_cast<Index>(border))
                       .define("MIRRORED_AT_EDGE", static_cast<Index>(mirrored_at_edge))
                       .size("CHANNELS", channels)
                       .size("POINTS", element_count(ops::inner_part(io.out_shape())))
                       .on_fault([&op](Index reported) {
                         const double x = float_in(reported);
                         PointSampler{{1}, op.filter, op.outside}.visit(&x, [](Index, double) {});
                       }));
}

Kernel bind(const ops::AffineGrid& op, Binding& io) {
  io.describe("affine grid");
  Launch launch = pick_launch("affine_grid.glsl", io.out(), 1);
  define_sides(launch, io.out_shape());
  return io.kernel(launch.read("matrices", io.in(0)).define("ALIGNED", op.aligned));
}

Kernel bind(const ops::RoiAlign& op, Binding& io) {
  io.describe("sample");
  const Shape x = io.shape(op.x);
  const auto raise = [&op, batch = x[0]](Index reported) {
    if (const TaggedFault fault(reported); fault.tag > 0) op.check_extent(float_in(fault.value));
    op.check_image(static_cast<double>(reported), batch);
  };
  return io.kernel(pick_launch("roi_align.glsl", io.out(), x[3], true)
                       .read("x", io.in(op.x))
                       .read("regions", io.in(op.regions))
                       .read("images", io.in(op.images))
                       .define("AVERAGES", op.averages)
                       .define("RATIO", op.ratio)
                       .define("WIDEST", op.widest_region)
                       .define("BINS_H", op.pooled[0])
                       .define("BINS_W", op.pooled[1])
                       .number("SCALE", op.scale)
                       .number("SHIFT", op.half_pixel ? 0.5F : 0)
                       .size("BATCH", x[0])
                       .size("HEIGHT", x[1])
                       .size("WIDTH", x[2])
                       .size("CHANNELS", x[3])
                       .on_fault(raise));
}

}  // namespace

Binders sampling_binders() {
  return {binder<ops::GridSample, bind, grid_objection>(), binder<ops::AffineGrid, bind>(),
          binder<ops::RoiAlign, bind>()};
}

}  // namespace skerry::gpu
