#pragma once

#include <array>

#include "core/base/geometry/window.h"
#include "targets/offload/layer.h"

namespace skerry::offload {

/// The window of a convolution or a pool over two axes. A window over one axis has a height of 1.
struct PlaneWindow {
  using Pair = std::array<Index, 2>;  ///< Height, then width

  WindowAxis y, x;

  Pair input() const { return {y.size, x.size}; }
  Pair output() const { return {y.out, x.out}; }
  Pair kernel() const { return {y.kernel, x.kernel}; }
  Pair stride() const { return {y.stride, x.stride}; }
  Index taps() const { return y.kernel * x.kernel; }
  bool is_dilated() const { return y.dilation > 1 || x.dilation > 1; }
};

/// For Conv and for any pool, with `auto_pad` resolved. For ConvTranspose the padding is left at 0.
/// Throws if the layer has more than two spatial axes.
PlaneWindow window_of(const Layer& layer);

/// For an average pool: the number that each window along `axis` divides its sum by.
Ints divisors_along(const Layer& average, WindowAxis axis);

}  // namespace skerry::offload
