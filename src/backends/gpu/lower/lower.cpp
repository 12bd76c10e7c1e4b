#include "backends/gpu/lower/rules.h"

namespace skerry::gpu {

void lower(passes::Rewriter& rewriter) {
  rewriter.sweep(passes::first_of<lower_depthwise, put_channels_last, unfuse_wide_attention,
                                  pack_integer_weights>);
  if (!rewriter.options().optimize) return;
  keep_maxima(rewriter);
  fuse_reduced_rows(rewriter);
  recompute_shifts(rewriter);
  join_updates(rewriter);
}

}  // namespace skerry::gpu
