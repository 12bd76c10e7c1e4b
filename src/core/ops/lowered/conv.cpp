#include "core/ops/lowered/conv.h"

namespace skerry::ops {
namespace {

Window with_two_axes(Window window) {
  window.insert(window.begin(), 2 - window.size(), {});
  return window;
}

}  // namespace

Dims windowed_dims(const WindowAttributes& window, const Ints& kernel, Dims x) {
  std::ranges::copy(window.output(std::span(x).subspan(1, kernel.size()), to_dims(kernel)),
                    x.begin() + 1);
  return x;
}

Window image_window(const WindowAttributes& window, const Ints& kernel, const Dims& x) {
  return with_two_axes(window.window(std::span(x).subspan(1, kernel.size()), to_dims(kernel)));
}

Attributes attributes_of(const Window& window) {
  Ints strides;
  Ints dilations;
  Ints pads;
  for (const WindowAxis& axis : window) {
    strides.push_back(axis.stride);
    dilations.push_back(axis.dilation);
    pads.push_back(axis.pad_begin);
  }
  for (const WindowAxis& axis : window) pads.push_back(axis.pad_end);
  return {{"strides", strides}, {"dilations", dilations}, {"pads", pads}};
}

Filter Filter::of(const Shape& weights, Index groups) {
  return {groups, weights[0] / groups, weights[1], {weights.begin() + 2, weights.end()}};
}

ConvShape Filter::shape() const {
  Window window;
  for (const Index taps : kernel) window.push_back({.kernel = taps});
  return {1, groups, in_channels, out_channels, with_two_axes(std::move(window))};
}

ConvGeometry ConvGeometry::of(const Attributes& attributes, const Shape& weights) {
  return {Filter::of(weights, attributes.integer("group", 1)), WindowAttributes(attributes)};
}

Dims ConvGeometry::output(Dims x) const {
  const Index channels = filter.groups * filter.in_channels;
  require(!x.empty(), "it cannot multiply a scalar");
  require(!x.back().conflicts(channels), "the input has {} channels, but the weights take {}",
          x.back(), channels);
  x.back() = filter.groups * filter.out_channels;
  return windowed_dims(window, filter.kernel, std::move(x));
}

ConvShape ConvGeometry::shape(const Dims& x) const {
  ConvShape shape = filter.shape();
  if (axes() == 0) {
    shape.window[1].size = shape.window[1].out = product(std::span(x).first(x.size() - 1)).value();
  } else {
    shape.batch = x[0].value();
    shape.window = image_window(window, filter.kernel, x);
  }
  return shape;
}

void Conv::infer(Inference& io) const {
  io.set_dtype(0, DType::f32);
  require(io.common_dtype(prologue ? weights : x, bias) == DType::f32,
          "the input should be float32");
  const int middle = first_epilogue_operand();
  const Dims y = prologue ? geometry.output(broadcast_inputs(io, io.dims(x), first_operand, middle))
                          : geometry.output(io);
  io.set(0, DType::f32, broadcast_inputs(io, y, middle, io.inputs()));
}

void FilterGradient::infer(Inference& io) const {
  const Dims y = geometry.output(io.dims(x));
  require(!conflict(io.dims(output_gradient), y), "the gradient should have the shape {}", y);
  io.set(0, DType::f32, weight_dims());
}

Dims FilterGradient::weight_dims() const {
  const Filter& filter = geometry.filter;
  Dims dims = to_dims(filter.kernel);
  dims.insert(dims.begin(), filter.groups * filter.out_channels);
  dims.emplace_back(filter.in_channels);
  return dims;
}

}  // namespace skerry::ops
