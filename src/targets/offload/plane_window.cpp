#include "targets/offload/plane_window.h"

#include "core/ops/common/window_attributes.h"

namespace skerry::offload {

PlaneWindow window_of(const Layer& layer) {
  const int axes = layer.in(0).rank() - 2;
  require(axes == 1 || axes == 2, "it works over {} axes, and not over one or two", axes);
  const ops::WindowAttributes a(layer.attributes);
  const auto along = [&](int axis) -> WindowAxis {
    if (axis < 0) return {};
    const Index size = layer.in(0).shape[axis + 2];
    if (layer.op != Op::Conv && layer.op != Op::ConvTranspose)
      return a.along(axis, axes, size, a.kernel.empty() ? size : a.kernel[axis]);
    const Index taps = layer.in(1).shape[axis + 2];
    if (layer.op == Op::Conv) return a.along(axis, axes, size, taps);
    return {.size = size,
            .kernel = taps,
            .stride = a.strides.empty() ? 1 : a.strides[axis],
            .dilation = a.dilations.empty() ? 1 : a.dilations[axis],
            .out = layer.out().shape[axis + 2]};
  };
  return {along(axes - 2), along(axes - 1)};
}

Ints divisors_along(const Layer& average, WindowAxis axis) {
  if (average.attributes.flag("count_include_pad")) {
    axis.size += axis.pad_begin + axis.pad_end;
    axis.pad_begin = 0;
  }
  Ints divisors(axis.out);
  for (Index i = 0; i < axis.out; ++i) divisors[i] = taps_inside(axis, i).count;
  return divisors;
}

}  // namespace skerry::offload
