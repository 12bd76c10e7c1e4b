#pragma once

// Layers whose filters each read one channel. They have no sum over channels, so they are no
// products, and get kernels of their own.

#include "core/ops/lowered/conv.h"

namespace skerry::gpu {

/// An `ops::Conv` whose weights are [taps, filters].
struct DepthwiseConv {
  static constexpr std::string_view name = "Conv";
  static constexpr ops::Traits traits = ops::never_folded;

  void infer(ops::Inference& io) const { conv.infer(io); }

  ops::Conv conv;
};

struct DepthwiseGradient {
  static constexpr std::string_view name = "FilterGradient";
  static constexpr ops::Traits traits = ops::never_folded;

  void infer(ops::Inference& io) const { gradient.infer(io); }

  ops::FilterGradient gradient;
};

}  // namespace skerry::gpu
