#pragma once

#include "targets/nvdla/compiler/lowering.h"

namespace skerry::nvdla::compiler {

const Operators& operators();

/// What all operators ask of the formats and sizes of a layer's tensors.
void check_tensors(const Layer& layer);

struct Lowered {
  Schedule schedule;

  /// Where each layer's result is. One that is added to a residual at once is not stored.
  std::vector<Feature> results;
};

/// Throws `offload::LayerRejected`.
Lowered lower(const offload::Subnet& subnet);

}  // namespace skerry::nvdla::compiler
