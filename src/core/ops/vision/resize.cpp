// Resizing by nearest, linear or cubic sampling.

#include <algorithm>

#include "core/base/convert.h"
#include "core/ops/common/gradients.h"
#include "core/ops/vision/resize.h"

namespace skerry::ops {
namespace {

Sampling sampling_of(const Attributes& a) {
  return {
      .filter = Sampling::Filter(a.choice("mode", {"nearest", "linear", "cubic"})),
      .transform = Sampling::Transform(
          a.choice("coordinate_transformation_mode",
                   {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                    "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"})),
      .rounding = Sampling::Rounding(
          a.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
      .cubic_a = a.real("cubic_coeff_a", -0.75F),
      .antialias = a.flag("antialias"),
      .exclude_outside = a.flag("exclude_outside"),
  };
}

/// Upsample, and Resize before opset 11, whose nearest mode rounds up on axes that shrink and
/// down on the others.
Var resize_before_opset_11(Expansion& io, Var scales) {
  const bool nearest = io.attributes.choice("mode", {"nearest", "linear"}) == 0;
  const auto resize = [&](Var x, Var factors, std::string_view rounding) {
    return call(Op::Resize, {x, Var(), factors},
                {{"mode", nearest ? "nearest" : "linear"},
                 {"coordinate_transformation_mode", "asymmetric"},
                 {"nearest_mode", rounding}});
  };
  const auto grows = [](double scale) { return scale >= 1; };
  const bool only_grows =
      io.node().op == Op::Upsample ||
      (scales.is_constant() && std::ranges::all_of(to_doubles(*scales.constant()), grows));
  if (!nearest || only_grows) return resize(io[0], scales, "floor");
  const Var one = scalar_like(scales, 1);
  const Var shrunk = resize(io[0], call(Op::Min, {scales, one}), "ceil");
  return resize(shrunk, call(Op::Max, {scales, one}), "floor");
}

Vars expand_upsample(Expansion& io) {
  if (io.has(1)) return {resize_before_opset_11(io, io[1])};
  const Floats scales = io.attributes.reals("scales");
  return {
      resize_before_opset_11(io, io.builder.constant(Tensor::of({std::ssize(scales)}, scales)))};
}

/// Like ONNX's shape inference, this takes no account of a crop.
Dim scaled(Dim size, double scale) {
  require(scale > 0 && scale <= max_elements, "a scale should be positive, but is {}", scale);
  if (scale == 1) return size;
  if (!size.known()) return {};
  const double exact = static_cast<double>(size.value()) * scale;
  require(exact <= max_elements, "{} times the scale {} is too large", size, scale);
  // Rounded to float32, as the scale was, 10 * 0.7f is 7 and not just below it.
  return static_cast<Index>(exact < 0x1p24 ? static_cast<float>(exact) : exact);
}

}  // namespace

Resize::Resize(const Attributes& a)
    : sampling(sampling_of(a)),
      aspect(
          Aspect(a.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"}))),
      axes(a.ints("axes")),
      extrapolation(a.real("extrapolation_value", 0)) {}

Vars Resize::upgrade(Expansion& io) {
  if (io.node().opset >= 11) return {};
  require(io.has(1), "the scales are missing");
  return {resize_before_opset_11(io, io[1])};
}

std::vector<double> Resize::reals(const Operands& io, Input i) {
  require(is_float(io.dtype(i)), "input {} should hold floats, but is {}", int{i}, io.dtype(i));
  return to_doubles(io.value(i));
}

Ints Resize::listed(const Operands& io) const {
  if (!axes.empty()) return normalize_axes(axes, io.rank(x));
  return axes_between(0, io.rank(x));
}

ResizedAxis Resize::leading_axis(const Operands& io, const Ints& along) const {
  const Ints wanted = to_shape(sizes_in(io, sizes));
  Axes all;
  for (std::size_t i = 0; i < along.size(); ++i) {
    const Index from = io.dims(x)[along[i]].value();
    require(from > 0, "cannot keep the aspect ratio of an empty axis");
    all.push_back({from, wanted[i], static_cast<double>(wanted[i]), static_cast<double>(from)});
  }
  const auto [least, most] = std::ranges::minmax(all, {}, &ResizedAxis::scale);
  return aspect == Aspect::not_larger ? least : most;
}

Dims Resize::new_sizes(const Operands& io, const Ints& along) const {
  if (given(io, sizes) && aspect == Aspect::stretch) return sizes_in(io, sizes);
  Dims result;
  if (given(io, scales)) {
    for (const double scale : reals(io, scales)) {
      result.push_back(scaled(io.dims(x)[along[result.size()]], scale));
    }
    return result;
  }
  const ResizedAxis lead = leading_axis(io, along);
  for (const Index axis : along) {
    const Dim twice = 2 * io.dims(x)[axis] * lead.to;
    result.push_back((twice + lead.from) / (2 * lead.from));
  }
  return result;
}

void Resize::infer(Inference& io) const {
  const DType dtype = element_type(io, x);
  io.set_dtype(0, dtype);
  if (sampling.filter != Sampling::Filter::nearest) require_number(dtype);
  const Ints along = listed(io);
  Dims dims = io.dims(x);
  for (const Index axis : along) dims[axis] = Dim();
  io.set(0, dtype, dims);

  require(given(io, scales) != given(io, sizes), "exactly one of scales and sizes is needed");
  const Index count = io.size(given(io, scales) ? scales : sizes);
  require(count == std::ssize(along), "there should be {} scales or sizes, but there are {}",
          along.size(), count);
  const Dims resized = new_sizes(io, along);
  for (std::size_t i = 0; i < along.size(); ++i) dims[along[i]] = resized[i];
  require(product(io.dims(x)) != 0 || product(dims).value_or(0) == 0,
          "cannot resize an empty tensor to {}", dims);
  io.set(0, dtype, std::move(dims));
  if (!crops(io)) return;
  require(std::ssize(reals(io, roi)) == 2 * count, "the region should have {} numbers, but has {}",
          2 * count, io.size(roi));
}

Resize::Axes Resize::resized_axes(const Operands& io, const Shape& to) const {
  const Ints along = listed(io);
  Axes all(to.size());
  for (std::size_t i = 0; i < to.size(); ++i) all[i] = {io.dims(x)[i].value(), to[i]};
  const auto factors = given(io, scales) ? reals(io, scales) : std::vector<double>();
  const auto region = crops(io) ? reals(io, roi) : std::vector<double>();
  std::optional<ResizedAxis> lead;
  if (factors.empty() && aspect != Aspect::stretch) lead = leading_axis(io, along);
  for (std::size_t i = 0; i < along.size(); ++i) {
    ResizedAxis& axis = all[along[i]];
    if (factors.empty()) {
      axis.stretched = static_cast<double>(lead.value_or(axis).to);
      axis.original = static_cast<double>(lead.value_or(axis).from);
    } else {
      axis.stretched = factors[i];
    }
    if (region.empty()) continue;
    axis.crop_start = region[i];
    axis.crop_end = region[along.size() + i];
  }
  return all;
}

Vars Resize::gradient(Backward& io) const {
  // Each axis is resized by a matrix, which is what the operator makes of an identity.
  if (sampling.transform == Sampling::Transform::crop || aspect != Aspect::stretch)
    return Operator::gradient(io);
  Attributes a = io.attributes;
  a.erase("axes");
  Var g = io.gradient();
  const Ints resized = listed(io);
  for (std::size_t i = 0; i < resized.size(); ++i) {
    const Index axis = resized[i];
    const Dim from = io.dims(x)[axis];
    const Dim to = g.dims()[axis];
    if (given(io, scales) ? reals(io, scales)[i] == 1 : from == to || io.elements(sizes)[i] == from)
      continue;
    const Var square =
        call(Op::Expand, {scalar_like(g, 0), io.builder.ints({from.value(), from.value()})});
    Vars inputs = {call(Op::EyeLike, {square}), {}, {}, {}};
    if (given(io, scales)) {
      inputs[scales] =
          io.builder.constant(Tensor::of({2}, Floats{static_cast<float>(reals(io, scales)[i]), 1}));
    } else {
      inputs[sizes] = io.builder.ints({to.value(), from.value()});
    }
    const Index last = g.rank() - 1;
    g = swap_axes(call(Op::MatMul, {swap_axes(g, axis, last), call(Op::Resize, inputs, a)}), axis,
                  last);
  }
  return {g};
}

Table resize_table() {
  return {
      define<Resize>("Resize", {1, 4}),
      define<expand_upsample>("Upsample", {1, 2}),
  };
}

}  // namespace skerry::ops
