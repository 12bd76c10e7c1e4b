#pragma once

#include <gtest/gtest.h>

#include <random>

#include "backends/gpu/gpu_backend.h"
#include "core/graph/builder.h"
#include "core/runtime/engine.h"

namespace skerry::gpu {

/// The device under test: the best of the driver that SKERRY_TEST_BACKEND names, which is Vulkan by
/// default. Its kernels check their indices, unless SKERRY_TEST_BOUNDS is 0. Throws if there is
/// none.
Device& test_device();

std::shared_ptr<const Backend> test_backend(Precision precision = Precision::f32);

/// A small graph, whose results on the GPU are compared with those of the CPU's plain kernels.
class TwinCase {
 public:
  explicit TwinCase(unsigned seed = 0) : random_(seed) {}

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

  /// Expects that no node falls back to the CPU, that integers, NaNs and infinities are the same,
  /// that the other floats agree to `decibels`, and that a replay gives the same bits. Gives the
  /// names of the kernels that ran.
  Strings agrees(const Vars& outputs, double decibels = 100, Precision precision = Precision::f32);

 private:
  Graph graph_;
  Tensors inputs_;
  std::mt19937 random_;

 public:
  Builder builder{graph_};
};

/// The same comparison of two tensors.
testing::AssertionResult agree(const Tensor& actual, const Tensor& expected, double decibels);

}  // namespace skerry::gpu
