#include "backends/cpu/lower/rules.h"
#include "core/passes/rules.h"

namespace skerry::cpu {

void CpuBackend::lower(Rewriter& rewriter) const {
  rewriter.sweep(passes::first_of<fill_vectors, pack_layers, fuse_depthwise, fuse_prologues>);
}

}  // namespace skerry::cpu
