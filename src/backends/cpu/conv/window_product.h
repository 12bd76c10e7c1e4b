#pragma once

#include "backends/cpu/conv/patches.h"
#include "backends/cpu/gemm/panels.h"

namespace skerry::cpu {

/// A convolution as a product of its windows and packed weights, in blocks that suit L2.
class WindowProduct {
 public:
  struct Operands {
    Patches::Input input;
    const float* weights;
    OutputBytes y;  ///< Only to be fetched ahead
    std::byte* scratch;
  };

  /// A block of output pixels, times some panels. Those are counted through all groups.
  class Task {
   public:
    Task(const WindowProduct& product, const Operands& operands, Index task, int worker);

    /// The output channels of a panel.
    Span columns(Index panel) const;

    /// `out` and `epilogue` start at the block's first pixel, and the panel's first channel.
    void multiply(Index panel, OutputRows out, const Epilogue& epilogue) const {
      multiply(panel, {.out = out, .epilogue = epilogue});
    }

    /// For integers: leaves the sums in scratch memory.
    Sums sum(Index panel) const { return multiply_integers(panel, nullptr); }

    void requantize(Index panel, const Requantization& how) const {
      multiply_integers(panel, &how);
    }

    /// Where the window of each of the block's pixels starts.
    const float* const* rows() const { return rows_; }

    const Span pixels;
    const Span panels;

   private:
    Sums multiply_integers(Index panel, const Requantization* how) const;
    void multiply(Index panel, Product product) const;

    const WindowProduct& p_;
    const float* weights_;
    std::byte* scratch_;
    const float* const* rows_;
    bool has_weights_;
    Lookahead next_[2];
  };

  /// `repeats` may list, for each panel, words of the window that it takes again after the rest.
  WindowProduct(const KernelSet& kernels, const ConvShape& shape, Staging staging, int threads,
                std::span<const std::vector<Index>> repeats = {});

  /// The words that packed weights take.
  Index weights_size() const { return starts_.back(); }
  Index scratch_bytes() const { return layout_.bytes() * threads_; }
  /// The runs of one window, from its start. For floats, each is one tap.
  std::vector<Run> runs() const { return patches_.runs(); }

  bool is_pointwise() const { return volume(shape_.window, &WindowAxis::kernel) == 1; }

  void run(ThreadPool& pool, const Operands& operands, FunctionRef<void(const Task&)> body) const;

 private:
  Span pixels_of(Index task) const;

  const KernelSet& kernels_;
  const ConvShape shape_;
  Patches patches_;
  const Panels panels_;
  std::vector<Summation> sums_;      // One for all panels, or one for each
  std::vector<Index> starts_ = {0};  // Of each panel's weights, and their end
  const int threads_;
  bool weights_stay_;
  Tiling tiling_;
  ScratchLayout layout_;
  ScratchLayout::Array<float> partial_;
};

}  // namespace skerry::cpu
