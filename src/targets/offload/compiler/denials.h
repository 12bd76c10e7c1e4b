#pragma once

#include "core/base/progress.h"
#include "quantize/model/selection.h"
#include "targets/offload/compiler/partition.h"

namespace skerry::offload {

/// What the user keeps on the CPU. Denied names may be patterns, with * and ?.
struct Denials {
  Strings operators;
  Strings nodes;
  Strings only_nodes;  ///< Unless empty, all others

  bool has_operator(const OpType& op) const;
};

/// `original` is of `graph` before it was made portable. Throws for an operator that ONNX lacks and
/// for a node that the model lacks; an operator that the model lacks is only noted.
FallbackReasons denied_nodes(const Graph& graph, const quantization::OriginalNames& original,
                             const Denials& denials, Progress& progress);

}  // namespace skerry::offload
