#pragma once

#include <optional>

#include "backends/cpu/conv/patches.h"
#include "backends/cpu/gemm/panels.h"

namespace skerry::cpu {

/// A depthwise convolution, with the direct one before it if there is one. That one's output, the
/// largest tensor of a mobile network, is then made a few lines of one panel at a time, and never
/// leaves the cache.
class DepthwiseConv final : public Convolution {
 public:
  /// What the two layers need beyond `Operands`, whose `x` is the input of the first.
  struct Extras {
    const float* first_weights = nullptr;
    Epilogue first_epilogue;      ///< Without a residual
    float* line_means = nullptr;  ///< If set, gets each output line's mean, by channel
  };

  /// `first` may be null. It has one group.
  DepthwiseConv(const KernelSet& kernels, const ConvShape* first, const ConvShape& shape,
                int threads);

  std::string_view name() const override {
    return first_ ? "gemm, depthwise" : group_ > 1 ? "narrow groups" : "depthwise";
  }
  Index scratch_bytes() const override { return layout_.bytes() * threads_; }
  void run(ThreadPool& pool, const Operands& operands) const override { run(pool, operands, {}); }
  void run(ThreadPool& pool, const Operands& operands, const Extras& extras) const;

 private:
  struct FirstLayer {
    Patches patches;
    Summation sum;
    Index step;      // Lines that are made at a time
    Index capacity;  // Lines that the band holds
    ScratchLayout::Array<float> band;
    ScratchLayout::Array<float> partial;
  };
  class Task;

  const KernelSet& kernels_;
  WindowAxis down_;
  WindowAxis across_;
  int group_;
  Index channels_;
  Panels panels_;
  std::optional<FirstLayer> first_;
  int threads_;
  Tiling tiling_;
  ScratchLayout layout_;
};

}  // namespace skerry::cpu
