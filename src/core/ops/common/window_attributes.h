#pragma once

#include "core/base/geometry/window.h"
#include "core/graph/attributes.h"
#include "core/graph/dim.h"

namespace skerry::ops {

/// The attributes that convolutions and pools share. Empty lists stand for the defaults.
struct WindowAttributes {
  enum class Padding { listed, valid, same_upper, same_lower };

  explicit WindowAttributes(const Attributes& attributes);

  /// How a kernel of `taps` slides along `axis` of `rank`, which has that `size`.
  WindowAxis along(int axis, int rank, Index size, Index taps) const;

  Window window(std::span<const Dim> sizes, std::span<const Dim> taps) const;

  /// The output's spatial sizes.
  Dims output(std::span<const Dim> sizes, std::span<const Dim> taps) const;

  /// Throws unless each list fits `rank` spatial axes.
  void check_rank(int rank) const;

  Ints kernel;
  Ints strides;
  Ints dilations;
  Ints pads;
  Padding padding;
  bool ceil_mode;
};

/// ONNX's pads for a window, with just as much at each end as its last position reaches over.
Ints covering_pads(const Window& window);

}  // namespace skerry::ops
