#pragma once

#include "core/base/progress.h"
#include "quantize/model/selection.h"
#include "targets/offload/compiler/partition.h"

namespace skerry::offload {

/// What the user keeps on the CPU. Denied names may be patterns, with * and ?.
struct Denials {
  Strings operators;
  Strings nodes;
  Strings only_nodes;  ///< If not empty, every other node stays on the CPU

  bool has_operator(const OpType& op) const;
};

/// `original` has the names from before `graph` was made portable. Throws for an operator that ONNX
/// does not have, and for a node that the model does not have. An operator that is merely absent
/// from the model gets a note.
FallbackReasons denied_nodes(const Graph& graph, const quantization::OriginalNames& original,
                             const Denials& denials, Progress& progress);

}  // namespace skerry::offload
