// Sampling an image at computed points, or over regions of interest.

#include "core/ops/vision/sampling.h"
#include "core/ops/common/expansions.h"

namespace skerry::ops {
namespace {

int spatial_axes(const Operands& io) {
  require(io.rank(0) >= 3 && io.rank(0) - 2 <= PointSampler::most_axes,
          "the image should have 1 to {} spatial axes", PointSampler::most_axes);
  return io.rank(0) - 2;
}

Vars expand_grid_sampling(Expansion& io) {
  spatial_axes(io);
  require(is_float(io.dtype(1)), "the grid should hold floats");
  const bool narrow = is_float(io.dtype(0)) && io.dtype(0) != DType::f64;
  const DType wide = narrow && io.dtype(1) != DType::f64 ? DType::f32 : DType::f64;
  require(io.dtype(0) != DType::string, "sampling strings is not supported");
  const Var y =
      emit(GridSample(io.attributes), {channels_to_last(cast(io[0], wide)), cast(io[1], wide)});
  return {cast(channels_from_last(y), io.dtype(0))};
}

/// A pointwise convolution of the deformed windows.
Vars expand_deform_conv(Expansion& io) {
  const Shape w = to_shape(io.dims(1, spatial_axes(io) + 2));
  const Ints kernel(w.begin() + 2, w.end());
  Attributes a = io.attributes;
  require(!a.has("kernel_shape") || a.ints("kernel_shape") == kernel,
          "'kernel_shape' is {}, which does not match the weights", a.ints("kernel_shape"));
  a.set({"kernel_shape", kernel});
  const Var windows = emit(DeformedWindows(a), {channels_to_last(io[0]), io[2], io[4]});
  Ints filters(w.size(), 1);
  filters[0] = w[0];
  filters[1] = w[1] * element_count(kernel);
  return {call(Op::Conv,
               {channels_from_last(windows), reshape(channels_to_last(io[1]), filters), io[3]},
               {{"group", a.integer("group", 1)}})};
}

/// RoiAlign and MaxRoiPool.
Vars expand_region_pool(Expansion& io) {
  require(io.rank(0) == 4, "the input should have 4 axes");
  Attributes a = io.attributes;
  const std::string_view mode = "coordinate_transformation_mode";
  if (io.node().opset < 16 && !a.has(mode)) a.set({mode, "output_half_pixel"});
  const Vars inputs = {channels_to_last(io[0]), io[1], io[2]};
  return {channels_from_last(io.node().op == Op::RoiAlign ? emit(RoiAlign(a), inputs)
                                                          : emit(MaxRoiPool(a), inputs))};
}

}  // namespace

GridSample::GridSample(const Attributes& a)
    : outside(Outside(a.choice("padding_mode", {"zeros", "border", "reflection"}))),
      aligned(a.flag("align_corners")) {
  // The last two are the names of opset 16.
  const int mode = a.choice("mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"});
  filter = PointSampler::Filter(mode < 3 ? mode : 2 * (mode - 3));
  if (aligned && outside == Outside::mirrored_at_edge) outside = Outside::mirrored_at_center;
}

void GridSample::infer(Inference& io) const {
  io.set_dtype(0, float_dtype(io, 0, 1));
  const int axes = spatial_axes(io);
  Dims y = io.dims(1, axes + 2);
  require(!y[0].conflicts(io.dims(0)[0]) && !y.back().conflicts(axes),
          "the grid should have the image's batch, and points of {} coordinates", axes);
  y.back() = io.dims(0).back();
  io.set(0, float_dtype(io, 0, 1), std::move(y));
}

void AffineGrid::infer(Inference& io) const {
  io.set_dtype(0, float_dtype(io, 0, 0));
  Dims y = sizes_in(io, 1);
  require(y.size() == 4 || y.size() == 5, "input 1 should list 4 or 5 sizes, but is {}", y);
  const Index axes = std::ssize(y) - 2;
  require_dims(io, 0, {y[0], axes, axes + 1});
  y.erase(y.begin() + 1);
  y.emplace_back(axes);
  io.set(0, io.dtype(0), std::move(y));
}

void DeformedWindows::infer(Inference& io) const {
  const DType dtype = float_dtype(io, 0, 2);
  const int axes = spatial_axes(io);
  require(std::ssize(window.kernel) == axes, "the kernel should have {} axes", axes);
  const Dims& x = io.dims(0);
  const Index channels = x.back().value_or(0);
  require(channels % groups == 0 && channels % offset_groups == 0,
          "{} channels do not make {} groups and {} offset groups", channels, groups,
          offset_groups);
  const Dim taps = element_count(window.kernel);
  Dims y = window.output(inner_part(x), to_dims(window.kernel));
  y.insert(y.begin(), {x[0], taps * offset_groups});
  require_dims(io, mask, y);
  y[1] = y[1] * axes;
  require_dims(io, offsets, y);
  y.erase(y.begin() + 1);
  y.push_back(taps * x.back());
  io.set(0, dtype, std::move(y));
}

RoiAlign::RoiAlign(const Attributes& a)
    : RegionPool(a, {a.integer("output_height", 1), a.integer("output_width", 1)}),
      averages(a.choice("mode", {"avg", "max"}) == 0),
      half_pixel(a.choice("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"}) ==
                 0),
      ratio(a.integer("sampling_ratio", 0)) {
  require(ratio <= largest_ratio, "'sampling_ratio' is {}; the limit is {}", ratio, largest_ratio);
}

Table sampling_table() {
  return {
      define<expand_grid_sampling>("GridSample", {2}, keeps_half),
      define<AffineGrid>("AffineGrid", {2}),
      define<expand_deform_conv>("DeformConv", {3, 5}),
      define<expand_region_pool>("RoiAlign", {3}),
      define<expand_region_pool>("MaxRoiPool", {2}),
  };
}

}  // namespace skerry::ops
