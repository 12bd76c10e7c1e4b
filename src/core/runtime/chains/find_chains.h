#pragma once

#include "core/runtime/plan.h"

namespace skerry {

/// Joins the steps of a host's plan into chains, where tensors between them would leave the cache.
/// Its locations are still those of `regions`, which lose the inner tensors and gain the chains'
/// memory. The plan must update no state in place.
void find_chains(Plan& plan, std::vector<Plan::Region>& regions, int threads);

}  // namespace skerry
