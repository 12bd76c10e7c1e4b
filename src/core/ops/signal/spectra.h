#pragma once

// Fourier transforms. A signal's last axis holds its real part, and perhaps its imaginary part.

#include "core/base/geometry/strides.h"
#include "core/ops/table.h"

namespace skerry::ops {

/// Where the signals lie in input 0, and what to make of each. Strides count numbers.
struct Transforms {
  Index length;
  Index points;  ///< Those after are zero
  Index parts;
  Index step;  ///< Between points
  Index signals_per_row;
  Index row_stride;
  Index signal_stride;
  Fibers out;  ///< In points
  bool inverse = false;
  bool real_output = false;  ///< The signal is the first half of a symmetric one
  bool windowed = false;     ///< By input 2

  Index start(Index signal) const {
    return signal / signals_per_row * row_stride + signal % signals_per_row * signal_stride;
  }
};

struct DFT final : Operator {
  bool inverse;
  bool one_sided;
  Index default_axis;

  explicit DFT(const Node& node)
      : inverse(node.attributes.flag("inverse")),
        one_sided(node.attributes.flag("onesided")),
        default_axis(node.opset < 20 ? node.attributes.integer("axis", 1) : -2) {}

  /// Only checks that a new node has no attribute 'axis'. An old one stays, as its default differs.
  static Vars upgrade(Expansion& io) {
    return io.node().opset < 20 ? Vars() : attributes_to_inputs(io, 20, 2, {"axis"});
  }

  int axis(const Operands& io) const {
    const int along = normalize_axis(io.has(2) ? io.integer(2) : default_axis, io.rank(0));
    require(along < io.rank(0) - 1, "the last axis holds a number's parts, and is no signal");
    return along;
  }

  Dim length(const Operands& io) const {
    const Dim size = io.dims(0)[axis(io)];
    return io.has(1) ? count_in(io, 1) : inverse && one_sided ? (size - 1) * 2 : size;
  }

  void infer(Inference& io) const override;
  Transforms transforms(const Operands& io, const Shape& y) const;
};

struct STFT final : Operator {
  bool one_sided;

  explicit STFT(const Attributes& a) : one_sided(a.flag("onesided", true)) {}

  /// PyTorch leaves out the last axis of a real signal.
  static Dims signal(const Operands& io) {
    return io.rank(0) == 2 ? Dims{io.dims(0)[0], io.dims(0)[1], 1} : io.dims(0, 3);
  }

  static Dim length(const Operands& io) {
    return io.has(3) ? count_in(io, 3) : io.has(2) ? io.dims(2, 1)[0] : signal(io)[1];
  }

  void infer(Inference& io) const override;
  Transforms transforms(const Operands& io, const Shape& y) const;
};

}  // namespace skerry::ops
