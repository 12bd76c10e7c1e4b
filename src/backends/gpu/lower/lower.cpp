#include "backends/gpu/lower/rules.h"

namespace skerry::gpu {

void lower(passes::Rewriter& /*rewriter*/) {}

}  // namespace skerry::gpu
