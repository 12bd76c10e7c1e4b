#pragma once

// Fourier transforms. A signal's last axis holds its real part, and perhaps its imaginary part.

#include "core/ops/table.h"

namespace skerry::ops {

struct DFT final : Operator {
  bool inverse;
  bool one_sided;
  Index default_axis;

  explicit DFT(const Node& node)
      : inverse(node.attributes.flag("inverse")),
        one_sided(node.attributes.flag("onesided")),
        default_axis(node.opset < 20 ? node.attributes.integer("axis", 1) : -2) {}

  /// Only checks that a new node has no attribute 'axis'. An old one stays, as its default differs.
  static Vars upgrade(Expansion& io);
  int axis(const Operands& io) const;
  Dim length(const Operands& io) const;
  void infer(Inference& io) const override;
};

struct STFT final : Operator {
  bool one_sided;

  explicit STFT(const Attributes& a) : one_sided(a.flag("onesided", true)) {}

  /// PyTorch leaves out the last axis of a real signal.
  static Dims signal(const Operands& io);
  static Dim length(const Operands& io);
  void infer(Inference& io) const override;
};

}  // namespace skerry::ops
