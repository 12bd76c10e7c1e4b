#include "core/ops/lowered/layer_attributes.h"

namespace skerry::ops {

Activation read_activation(const Attributes& a) {
  return {static_cast<Activation::Kind>(a.integer("activation", 0)), a.real("alpha", 0),
          a.real("beta", 0)};
}

void write_activation(Attributes& a, const Activation& activation) {
  a.set({"activation", static_cast<int>(activation.kind)});
  a.set({"alpha", activation.alpha});
  a.set({"beta", activation.beta});
}

Filter Filter::read(const Attributes& a) {
  const Ints v = a.ints("filter");
  return {static_cast<cpu::Method>(v[0]), v[1], v[2], v[3], Ints(v.begin() + 4, v.end())};
}

void Filter::write(Attributes& a) const {
  Ints v = {static_cast<Index>(method), groups, out_channels, in_channels};
  v.insert(v.end(), kernel.begin(), kernel.end());
  a.set({"filter", std::move(v)});
}

ConvShape Filter::shape() const {
  Window window;
  for (const Index taps : kernel) window.push_back({.kernel = taps});
  return {1, groups, in_channels, out_channels, as_two_axes(std::move(window))};
}

Dims ConvLayer::output(Dims x) const {
  const Index channels = filter.groups * filter.in_channels;
  require(!x.empty(), "it cannot multiply a scalar");
  require(!x.back().conflicts(channels), "the input has {} channels, but the weights take {}",
          x.back(), channels);
  std::ranges::copy(window.output(std::span(x).subspan(1, axes()), to_dims(filter.kernel)),
                    x.begin() + 1);
  x.back() = filter.groups * filter.out_channels;
  return x;
}

ConvShape ConvLayer::shape(const Dims& x) const {
  ConvShape shape = filter.shape();
  if (axes() == 0) {
    shape.window[1].size = shape.window[1].out = product(std::span(x).first(x.size() - 1)).value();
  } else {
    shape.batch = x[0].value();
    shape.window =
        as_two_axes(window.window(std::span(x).subspan(1, axes()), to_dims(filter.kernel)));
  }
  return shape;
}

void nest(Attributes& whole, std::string_view prefix, const Attributes& part) {
  for (Attribute attribute : part) {
    attribute.name.insert(0, prefix);
    whole.set(std::move(attribute));
  }
}

Attributes nested(const Attributes& whole, std::string_view prefix) {
  Attributes part;
  for (Attribute attribute : whole) {
    if (!attribute.name.starts_with(prefix)) continue;
    attribute.name.erase(0, prefix.size());
    part.set(std::move(attribute));
  }
  return part;
}

Window as_two_axes(Window window) {
  window.insert(window.begin(), 2 - window.size(), {});
  return window;
}

}  // namespace skerry::ops
