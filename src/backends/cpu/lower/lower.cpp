#include "backends/cpu/cpu_backend.h"

namespace skerry::cpu {

void CpuBackend::lower(passes::Rewriter& /*rewriter*/) const {}

}  // namespace skerry::cpu
