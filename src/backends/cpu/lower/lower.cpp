#include "backends/cpu/lower/rules.h"
#include "core/passes/match.h"
#include "core/passes/rules.h"

namespace skerry::cpu {

Vars CpuBackend::expand(Rewriter& rewriter, const Node& composite) const {
  return passes::first_of<skip_pooled_zeros, as_cached_attention, as_integer_lstm,
                          as_dynamic_quantize, as_byte_product>(rewriter, composite);
}

void CpuBackend::lower(Rewriter& rewriter) const {
  using namespace passes;
  rewriter.sweep(first_of<split_off_expressions, fill_vectors, pack_layers, merge_prologues,
                          merge_epilogues, lower_byte_products>);
  // Only now are the layers' epilogues complete.
  rewriter.sweep(first_of<fuse_line_means, fuse_reductions>);
}

}  // namespace skerry::cpu
