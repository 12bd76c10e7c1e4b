#pragma once

#include "core/passes/pipeline.h"
#include "targets/offload/analysis.h"
#include "targets/offload/compiler/denials.h"

namespace skerry::offload {

struct Rewritten {
  std::vector<Rewrite> done;
  FallbackReasons
      refusals;  ///< For nodes whose other form is refused too: the limit that this one meets
};

/// Replaces each node of a portable float graph that the accelerator refuses by nodes that compute
/// the same, if it takes all of those. Nothing that is denied is replaced or made.
Rewritten rewrite_refused(Graph& graph, const Accelerator& accelerator, const Denials& denials,
                          const FallbackReasons& denied, const passes::PassOptions& settings);

/// Spells each operator on quantized integers, such as QLinearConv, as the float one between
/// DequantizeLinear and QuantizeLinear. `graph` is portable.
std::vector<Rewrite> rewrite_as_qdq(Graph& graph, const passes::PassOptions& settings);

}  // namespace skerry::offload
