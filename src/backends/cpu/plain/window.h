#pragma once

#include <algorithm>
#include <array>

#include "backends/cpu/simd/layer_kernels.h"
#include "core/base/shape.h"

namespace skerry::cpu {

/// A window over the spatial axes of an image, the outermost first.
using Window = std::vector<WindowAxis>;

/// The product of one member over the axes, such as `&WindowAxis::out`.
inline Index volume(std::span<const WindowAxis> window, Index WindowAxis::* member) {
  Index product = 1;
  for (const WindowAxis& slide : window) product *= slide.*member;
  return product;
}

/// The input pixels from a window's first tap to its last.
inline Index reach(const WindowAxis& slide) { return (slide.kernel - 1) * slide.dilation + 1; }

/// How many taps of output `out` lie before position `limit` of the input.
inline Index taps_before(const WindowAxis& slide, Index out, Index limit) {
  const Index room = std::max<Index>(limit - (out * slide.stride - slide.pad_begin), 0);
  return std::min(slide.dilation == 1 ? room : divide_up(room, slide.dilation), slide.kernel);
}

/// The taps of one output that are not padding.
struct TapsInside {
  Index first;
  Index count;
  Index position;  ///< Of the first one in the input; 0 if there is none
};

inline TapsInside taps_inside(const WindowAxis& slide, Index out) {
  const Index first = taps_before(slide, out, 0);
  const Index count = taps_before(slide, out, slide.size) - first;
  return {first, count,
          count > 0 ? out * slide.stride - slide.pad_begin + first * slide.dilation : 0};
}

/// The reverse: the outputs for which one tap is not padding, and its position for the first.
inline TapsInside outputs_inside(const WindowAxis& slide, Index tap) {
  const Index shift = tap * slide.dilation - slide.pad_begin;
  const Index first = divide_up(std::max<Index>(-shift, 0), slide.stride);
  return {first, std::min(divide_up(slide.size - shift, slide.stride), slide.out) - first,
          first * slide.stride + shift};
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

}  // namespace skerry::cpu
