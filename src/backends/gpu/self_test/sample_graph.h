#pragma once

#include <random>

#include "core/base/runnable.h"
#include "core/graph/builder.h"

namespace skerry::gpu {

/// A small graph with seeded random inputs, for comparing a GPU with the CPU.
class SampleGraph {
 public:
  explicit SampleGraph(unsigned seed = 0) : random_(seed) {}

  /// From `least` to `most`, both included.
  Index between(Index least, Index most);

  /// Uniform between the two.
  Tensor sample(const Shape& shape, DType dtype = DType::f32, double least = -1, double most = 1);

  /// An input of the graph. The model leaves the sizes of `open_axes` open.
  Var input(Tensor elements, const Ints& open_axes = {});
  Var input(const Shape& shape, const Ints& open_axes = {}) {
    return input(sample(shape), open_axes);
  }

  Var weights(const Shape& shape) { return builder.constant(sample(shape)); }

  /// The graph with these outputs, and what is fed to it.
  Model model(const Vars& outputs) const;
  const Tensors& inputs() const { return inputs_; }

  /// Those outputs, as the CPU computes them.
  Tensors reference(const Vars& outputs) const;

  /// The reference has the CPU's plain kernels, unless this asks for its integer ones.
  bool optimizes_reference = false;

 private:
  Graph graph_;
  Tensors inputs_;
  std::mt19937 random_;

 public:
  Builder builder{graph_};
};

bool same_bits(const Tensor& a, const Tensor& b);

/// Empty if integers, NaNs and infinities are the same, and the other floats agree to `decibels`.
/// Else it says how the two differ, with the figures.
std::string disagreement(const Tensor& actual, const Tensor& expected, double decibels);

}  // namespace skerry::gpu
