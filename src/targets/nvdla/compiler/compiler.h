#pragma once

#include "targets/nvdla/compiler/lowering.h"

namespace skerry::nvdla::compiler {

const Operators& operators();

/// Checks the limits that every operator has on the formats and sizes of its tensors.
void check_tensors(const Layer& layer);

struct Lowered {
  Schedule schedule;

  /// Where each layer's result is stored. A layer that is fused with a residual Add has no stored
  /// result.
  std::vector<Feature> results;
};

/// Lowers layers to ops of the engines. Throws `offload::LayerRejected` for one that cannot be
/// lowered where it stands.
Lowered lower(const offload::Subnet& subnet);

}  // namespace skerry::nvdla::compiler
