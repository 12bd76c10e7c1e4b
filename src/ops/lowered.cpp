#include "ops/lowered.h"

namespace skerry::ops {

kernels::Activation read_activation(const Attributes& a) {
  return {static_cast<kernels::Activation::Kind>(a.integer("activation", 0)), a.real("alpha", 0),
          a.real("beta", 0)};
}

void write_activation(Attributes& a, const kernels::Activation& activation) {
  a.set({"activation", static_cast<int>(activation.kind)});
  a.set({"alpha", activation.alpha});
  a.set({"beta", activation.beta});
}

Filter Filter::read(const Attributes& a) {
  const Ints v = a.ints("filter");
  return {static_cast<kernels::Method>(v[0]), v[1], v[2], v[3], Ints(v.begin() + 4, v.end())};
}

void Filter::write(Attributes& a) const {
  Ints v = {static_cast<Index>(method), groups, out_channels, in_channels};
  v.insert(v.end(), kernel.begin(), kernel.end());
  a.set({"filter", std::move(v)});
}

kernels::ConvShape Filter::shape() const {
  kernels::Window window;
  for (const Index taps : kernel) window.push_back({.kernel = taps});
  return {1, groups, in_channels, out_channels, as_two_axes(std::move(window))};
}

kernels::Window as_two_axes(kernels::Window window) {
  window.insert(window.begin(), 2 - window.size(), {});
  return window;
}

}  // namespace skerry::ops
