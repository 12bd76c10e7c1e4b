#pragma once

// A convolution as a GEMM whose left rows are its windows, which `Indirection` points at. The
// output is cut into blocks of pixels whose size suits L2, and each task multiplies one block by
// some panels of packed weights. The float and the integer convolutions share this.

#include "backends/cpu/conv/indirection.h"

namespace skerry::cpu {

class IndirectGemm final : public ThreadedKernel {
 public:
  struct Operands {
    Indirection::Input input;
    const float* weights;
    OutputBytes y;  ///< Used only to prefetch the output
    std::byte* scratch;
  };

  /// A block of output pixels and a range of panels. Panels are numbered across all groups.
  class Task {
   public:
    /// `next` are the pixels that are likely to follow. With `has_weights`, those are in the cache.
    Task(const IndirectGemm& product, const Operands& operands, Span pixels, Span panels, Span next,
         bool has_weights, std::byte* scratch);

    /// The output channels of a panel.
    Span columns(Index panel) const;

    /// `out` and `epilogue` start at the block's first pixel, and the panel's first channel.
    void multiply(Index panel, OutputRows out, const Epilogue& epilogue) const {
      multiply(panel, {.out = out, .epilogue = epilogue});
    }

    /// For integers: leaves the sums in scratch memory.
    Sums sum(Index panel) const { return multiply_integers(panel, nullptr); }

    /// For integers: writes the sums as bytes.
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

    const IndirectGemm& p_;
    const float* weights_;
    std::byte* scratch_;
    const float* const* rows_;
    bool has_weights_;
    Lookahead next_[2];
  };

  /// An integer weight that is too large for the instruction is split in two. `repeats` lists, for
  /// each panel, the words of the window that are multiplied a second time for that reason.
  IndirectGemm(const KernelSet& kernels, const ConvShape& shape, Staging staging, int threads,
               std::span<const std::vector<Index>> repeats = {}, bool is_paired = false,
               Storage storage = Storage::f32);

  /// The words that packed weights take.
  Index weights_size() const { return starts_.back(); }

  /// The runs of one window, from its start. For floats, each is one tap.
  std::vector<Run> runs() const { return indirection_.runs(); }

  bool is_pointwise() const { return volume(shape_.window, &WindowAxis::kernel) == 1; }

  void run(ThreadPool& pool, const Operands& operands, FunctionRef<void(const Task&)> body) const;

  /// The same for the pixels of some whole lines, on the calling thread.
  void run(const Operands& operands, Span pixels, FunctionRef<void(const Task&)> body) const;

 private:
  Span pixels_of(Index task) const;

  const ConvShape shape_;
  Indirection indirection_;
  const Panels panels_;
  std::vector<BlockedSum> sums_;     // One for all panels, or one for each
  std::optional<PairedSum> paired_;  // In place of those
  std::vector<Index> starts_ = {0};  // Of each panel's weights, and their end
  Storage storage_;
  bool weights_stay_;  // In L2, from one block to the next
  Tiling tiling_;
  ScratchLayout::Array<float> partial_;
  ScratchLayout::Array<float> widened_;
};

}  // namespace skerry::cpu
