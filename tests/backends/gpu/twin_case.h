#pragma once

#include <gtest/gtest.h>

#include "backends/gpu/gpu_backend.h"
#include "backends/gpu/self_test/sample_graph.h"
#include "core/runtime/engine.h"

namespace skerry::gpu {

/// The device under test: the best of the driver that SKERRY_TEST_BACKEND names, which is Vulkan by
/// default; for "sm_90" see compile_only.h. Its kernels check their indices, unless
/// SKERRY_TEST_BOUNDS is 0. Throws if there is none.
Device& test_device();

std::shared_ptr<const Backend> test_backend(Precision precision = Precision::f32);

/// A small graph, whose results on the GPU are compared with those of the CPU's plain kernels.
class TwinCase : public SampleGraph {
 public:
  using SampleGraph::SampleGraph;

  /// Expects that no node falls back to the CPU, that integers, NaNs and infinities are the same,
  /// that the other floats agree to `decibels`, and that a replay gives the same bits. Gives the
  /// names of the kernels that ran.
  Strings agrees(const Vars& outputs, double decibels = 100, Precision precision = Precision::f32);

  /// Without the optimizer, each node has a kernel of its own.
  bool optimizes = true;
};

/// The same comparison of two tensors.
testing::AssertionResult agree(const Tensor& actual, const Tensor& expected, double decibels);

}  // namespace skerry::gpu
