#pragma once

// A depthwise convolution does few multiplications for each element, so memory sets its speed. In
// an inverted residual block (Sandler et al., "MobileNetV2", 2018) its input is also the largest
// tensor of the network. So this kernel can run the direct convolution before it too, a few lines
// of one panel of channels at a time, into a band that stays in the cache. The trap is a dilated
// window, which may need a line that lies above those of the window before it.

#include <optional>

#include "backends/cpu/conv/indirection.h"

namespace skerry::cpu {

class DepthwiseConv final : public Convolution {
 public:
  /// What the two layers need beyond `Operands`, whose `x` is the input of the first.
  struct Extras {
    const float* first_weights = nullptr;
    Epilogue first_epilogue;      ///< Without a residual
    float* line_means = nullptr;  ///< If set, gets each output line's mean, by channel
  };

  /// `first` is the shape of the direct convolution, which has one group, or null if there is none.
  DepthwiseConv(const KernelSet& kernels, const ConvShape* first, const ConvShape& shape,
                int threads);

  std::string_view name() const override {
    return first_ ? "gemm, depthwise" : group_ > 1 ? "narrow groups" : "depthwise";
  }
  void run(ThreadPool& pool, const Operands& operands) const override { run(pool, operands, {}); }
  void run(ThreadPool& pool, const Operands& operands, const Extras& extras) const;

  Bands bands() const override { return {down_, first_ ? 0 : 1}; }
  void run_lines(ThreadPool& /*pool*/, const Operands& operands, Span lines) const override {
    run_lines(operands, {}, lines);
  }
  void run_lines(const Operands& operands, const Extras& extras, Span lines) const {
    run_lines(operands, extras, lines, {0, panels_.count()}, operands.scratch);
  }

 private:
  struct FirstLayer {
    Indirection indirection;
    BlockedSum sum;
    Index step;      // Lines that are made at a time
    Index capacity;  // Lines that the band holds
    ScratchLayout::Array<float> band;
    ScratchLayout::Array<float> partial;
  };
  struct Task;

  void run_lines(const Operands& operands, const Extras& extras, Span lines, Span panels,
                 std::byte* scratch) const;

  int group_ = static_cast<int>(shape_.in_channels);
  Index channels_ = shape_.groups * group_;
  Panels panels_{kernels_, channels_};
  std::optional<FirstLayer> first_;
  Tiling tiling_;
};

}  // namespace skerry::cpu
