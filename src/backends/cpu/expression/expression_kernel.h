#pragma once

#include "backends/cpu/expression/bytecode.h"
#include "backends/cpu/schedule/strided_loop.h"

namespace skerry::cpu {

/// One pass over memory, which computes a step of an expression from the steps that lie there. The
/// result does not depend on the number of threads.
class ExpressionKernel {
 public:
  /// The tensors of the steps that lie in memory, by step. Each is float32 or bool.
  struct Layout {
    StepSet in_memory;
    StepSet bools;

    /// Bit `i` is set if the step varies along axis `i` of `shape`.
    std::array<std::uint32_t, ops::Expression::max_steps> axes;
    Shape shape;  ///< Of the last step
  };
  using Addresses = std::array<const void*, ops::Expression::max_steps>;

  /// If `root` is the last step, the expression's reduction applies. `expression` must outlive
  /// this.
  ExpressionKernel(const KernelSet& kernels, const ops::Expression& expression, int root,
                   const Layout& layout, RowFunctions rows);

  Index output_size() const { return outputs_; }
  Index scratch_size() const { return partial_results_ > 1 ? partial_results_ * outputs_ : 0; }

  /// Without a reduction, `out` may be a float32 operand of its size.
  void run(ThreadPool& pool, const Addresses& operands, float* out, float* scratch) const;

  /// Computes some elements of an output that has no reduction, on the calling thread.
  void run(Span elements, const Addresses& operands, float* out) const;

 private:
  using Block = StridedLoop::Block;

  /// `activation(a op b)` or `activation(a)`, for steps that need no computing.
  struct ShortForm {
    int a;
    int b;
    std::optional<Arithmetic> op;
    Activation activation;
  };

  void find_short_form(int root, const Layout& layout);
  void plan_reduction(const Shape& shape, std::uint32_t reduced);

  Rows rows_of(int step, const Block& block, const Addresses& operands) const;
  void run_block(const Block& block, const Addresses& operands, float* out) const;
  void run_tiles(const Block& block, const Addresses& operands, float* out) const;
  void accumulate(float* tile, Index rows, Index columns, const Block& block, float* totals) const;
  void reduce(ThreadPool& pool, const Addresses& operands, float* out, float* scratch) const;

  const KernelSet* kernels_;
  const ops::Expression* expression_;
  Bytecode code_;
  StepSet bools_;
  std::optional<ShortForm> short_form_;
  StridedLoop loop_;  // Over the output, then `code_.operands`
  Index outputs_ = 1;
  Index cost_ = 1;

  // The positions are `outer_` runs of `inner_`, and no two runs share an output. Each run is cut
  // into `chunks_`, which have a result of their own unless they too share no output.
  std::optional<Reduction> reduction_;
  float scale_ = 1;
  Index outer_ = 1;
  Index inner_ = 1;
  Index chunks_ = 1;
  Index partial_results_ = 1;
  bool cuts_columns_ = false;
};

}  // namespace skerry::cpu
