#pragma once

// How a back end's kernel meets the planner: what it is told of its node, what it asks for, and
// where it finds its operands when it runs.

#include <functional>

#include "core/base/geometry/window_axis.h"
#include "core/ops/operands.h"

namespace skerry {

/// Names a buffer. Only the back end that allocated it knows what it points to.
using Handle = void*;

/// Where an operand lies: `offset` bytes into one of a run's buffers.
struct Location {
  int buffer = 0;
  Index offset = 0;
  Index row_stride = 0;  ///< In elements, if rows of the last axis are not dense
};

/// The operands of one call of a kernel. An input that is left out has a null handle.
struct Frame {
  const Backend& backend;
  const Handle* buffers;
  std::span<const Location> inputs;
  std::span<const Location> outputs;
  Location scratch_memory;

  /// From one row of output 0 to the next: `width`, unless `Binding::allow_row_stride` was called.
  Index row_stride(Index width) const {
    return outputs[0].row_stride > 0 ? outputs[0].row_stride : width;
  }
};

/// Computes one node. It may run on several threads at once, must not
/// allocate, and is not called if all outputs are empty. It may refer to its operator, which
/// outlives it.
using Kernel = std::function<void(const Frame&)>;

/// How a kernel of the host computes only some lines of output 0, so that it can be part of a
/// chain. Lines are numbered through all images. A slice is `unit` lines of an image, or those that
/// are left.
struct Slicing {
  Index images = 1;
  WindowAxis lines;  ///< Those of one image, and the lines of the `windowed` input that each reads
  Index unit = 1;
  int windowed = -1;
  unsigned aligned =
      0;  ///< Bit i: input i is as large as the output, and is read where that is written
  Index scratch_bytes = 0;

  /// Computes the lines of whole slices on the calling thread, with the bits that the whole kernel
  /// gives. Of the operands above it touches only those lines.
  std::function<void(const Frame&, Index begin, Index end)> kernel;

  Index weight_bytes = 0;  ///< What each call reads again
  bool is_ordered =
      true;  ///< Else the lines lie elsewhere in the output, and it must end its chain

  // `Binding::slice` sets these.
  Index output_bytes = 0;
  Index windowed_bytes = 0;
};

/// What a kernel asks of its plan, and says about itself.
struct Needs {
  Index scratch_bytes = 0;
  Index view_offset = -1;     ///< If not negative, there is no kernel: see `Binding::view`
  unsigned overwritable = 0;  ///< Bit i: output 0 may take the memory of input i
  bool takes_row_stride = false;
  bool joins_rows = false;
  std::string_view kernel;
  Index macs = 0;

  /// Pairs of an input and an output that may take its memory, beside those of `overwritable`.
  std::vector<std::pair<int, int>> overwrites;

  std::shared_ptr<const Slicing> slicing;
};

/// The tensors of a node that is bound for one call, outside any plan.
struct Arguments {
  std::span<const Tensor* const> inputs;  ///< Null for one that is left out
  bool grows_caches = false;
  std::vector<Tensor> outputs;  ///< Those that the kernel has not asked for have no value yet
  std::vector<int> strided;     ///< The inputs that the kernel reads as they are stored
};

/// A node whose types and shapes are all concrete, and which its operator's `infer` has accepted.
class Binding : public ops::Operands {
 public:
  Binding(const Node& node, ops::Facts& facts, std::span<const Type> outputs, Needs& needs,
          Arguments* arguments = nullptr)
      : Operands(node, facts), outputs_(outputs), needs_(needs), arguments_(arguments) {}

  DType out_dtype(int i = 0) const { return outputs_[i].dtype; }
  Shape out_shape(int i = 0) const { return to_shape(*outputs_[i].dims); }
  Index out_size(int i = 0) const { return product(*outputs_[i].dims).value(); }

  /// Reserves aligned scratch memory, and gives its offset from `Frame::scratch_memory`.
  Index scratch(Index bytes);

  /// Output 0, the only one, is the bytes of input 0 from `offset` on. Return the result.
  Kernel view(Index offset = 0);

  /// The kernel is right even if output 0 is the memory of `input`, given equal sizes.
  void allow_overwrite(int input) { needs_.overwritable |= input < 32 ? 1U << input : 0; }

  /// The same for any one output. So one kernel can update several states in place.
  void allow_overwrite(int input, int output) { needs_.overwrites.emplace_back(input, output); }

  /// The kernel writes the rows of output 0 `Frame::row_stride` apart.
  void allow_row_stride() { needs_.takes_row_stride = true; }

  /// Each row of the output is the rows of the inputs, side by side. The plan may have an input
  /// written in its place there; the kernel then finds a row stride on it, and skips it.
  void join_rows() { needs_.joins_rows = true; }

  /// Whether the node's tensors are large enough for `slice` to be of any use.
  bool is_worth_slicing() const;
  void slice(Slicing slicing);

  /// Whether the kernel serves one call of a decoder. It may then depend on the inputs' elements.
  bool grows_caches() const { return arguments_ != nullptr && arguments_->grows_caches; }

  /// The input's shape with any spare rows, by whose strides the kernel must then read it.
  Shape stored_shape(int input);

  /// Each matrix of `output` starts with all rows of that of `input`, which the kernel need not
  /// copy if the two have the same address. Gives the output's stored shape.
  Shape continue_cache(int input, int output);

  /// For profiles. `kernel` must be a literal.
  void describe(std::string_view kernel, Index macs = 0);

  const Needs& needs() const { return needs_; }

 private:
  std::span<const Type> outputs_;
  Needs& needs_;
  Arguments* arguments_;
};

}  // namespace skerry
