#pragma once

#include <algorithm>

#include "core/base/convert.h"
#include "core/base/geometry/window_axis.h"

namespace skerry {

/// A window over the spatial axes of an image, the outermost first.
using Window = std::vector<WindowAxis>;

/// The product of one member over the axes, such as `&WindowAxis::out`.
inline Index volume(std::span<const WindowAxis> window, Index WindowAxis::* member) {
  Index product = 1;
  for (const WindowAxis& axis : window) product *= axis.*member;
  return product;
}

/// The dilated size of the kernel: the input pixels from its first tap to its last.
inline Index reach(const WindowAxis& axis) { return (axis.kernel - 1) * axis.dilation + 1; }

/// How many taps of output `out` lie before position `limit` of the input.
inline Index taps_before(const WindowAxis& axis, Index out, Index limit) {
  const Index room = std::max<Index>(limit - (out * axis.stride - axis.pad_begin), 0);
  return std::min(axis.dilation == 1 ? room : divide_up(room, axis.dilation), axis.kernel);
}

/// The taps of one output that are not padding.
struct TapsInside {
  Index first;
  Index count;
  Index position;  ///< Of the first one in the input; 0 if there is none
};

inline TapsInside taps_inside(const WindowAxis& axis, Index out) {
  const Index first = taps_before(axis, out, 0);
  const Index count = taps_before(axis, out, axis.size) - first;
  return {first, count, count > 0 ? out * axis.stride - axis.pad_begin + first * axis.dilation : 0};
}

/// The converse of `taps_inside`: the outputs for which `tap` is not padding, and the input
/// position that it reads for the first of them.
inline TapsInside outputs_inside(const WindowAxis& axis, Index tap) {
  const Index shift = tap * axis.dilation - axis.pad_begin;
  const Index first = divide_up(std::max<Index>(-shift, 0), axis.stride);
  return {first, std::min(divide_up(axis.size - shift, axis.stride), axis.out) - first,
          first * axis.stride + shift};
}

/// Calls `visit(tap, pixel)`, with both as flat indices, for each tap of the flat output `out` that
/// is not padding.
template <class Visit>
void for_taps(std::span<const WindowAxis> window, Index out, const Visit& visit, Index tap = 0,
              Index pixel = 0) {
  if (window.empty()) return visit(tap, pixel);
  const WindowAxis& s = window[0];
  const Index inner = volume(window.subspan(1), &WindowAxis::out);
  const Index position = out / inner;
  for (Index t = taps_before(s, position, 0); t < taps_before(s, position, s.size); ++t) {
    for_taps(window.subspan(1), out % inner, visit, tap * s.kernel + t,
             pixel * s.size + position * s.stride - s.pad_begin + t * s.dilation);
  }
}

struct ConvShape {
  Index batch = 1;
  Index groups = 1;
  Index in_channels = 1;   ///< Of one group
  Index out_channels = 1;  ///< Of one group
  Window window;

  /// Saturates at the largest `Index`.
  Index macs() const {
    const double outputs = static_cast<double>(batch * groups * out_channels) *
                           static_cast<double>(volume(window, &WindowAxis::out));
    const Index depth = in_channels * volume(window, &WindowAxis::kernel);
    return numeric_cast<Index>(outputs * static_cast<double>(depth));
  }
};

enum class Pooling {
  maximum,
  average,         ///< Over the taps that are not padding
  padded_average,  ///< Over those and the padding, but not what hangs over it
};

}  // namespace skerry
