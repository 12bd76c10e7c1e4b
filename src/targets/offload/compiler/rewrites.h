#pragma once

#include "core/passes/pipeline.h"
#include "targets/offload/analysis.h"
#include "targets/offload/compiler/denials.h"

namespace skerry::offload {

struct Rewritten {
  std::vector<Rewrite> done;
  FallbackReasons refusals;  ///< Why a node's equivalent form was refused too
};

/// Replaces each node that the accelerator refuses by equivalent nodes, if it accepts all of those.
/// It neither replaces a denied node nor introduces a denied operator. `graph` must be portable and
/// in float.
Rewritten rewrite_refused(Graph& graph, const Accelerator& accelerator, const Denials& denials,
                          const FallbackReasons& denied, const passes::PassOptions& settings);

/// Rewrites each operator on quantized integers, such as QLinearConv, as the float operator between
/// DequantizeLinear and QuantizeLinear. `graph` must be portable.
std::vector<Rewrite> rewrite_as_qdq(Graph& graph, const passes::PassOptions& settings);

}  // namespace skerry::offload
