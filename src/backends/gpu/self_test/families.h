#pragma once

#include "backends/gpu/self_test/sample_graph.h"

namespace skerry::gpu {

/// A family of kernels, with a graph that runs some of them.
struct KernelFamily {
  std::string_view name;
  Vars (*outputs)(SampleGraph& graph);
  bool uses_matrix_units = false;  ///< If the precision allows them
};

std::span<const KernelFamily> kernel_families();

}  // namespace skerry::gpu
