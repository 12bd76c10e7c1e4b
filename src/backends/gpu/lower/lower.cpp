#include "backends/gpu/lower/rules.h"

namespace skerry::gpu {

void lower(passes::Rewriter& rewriter) {
  rewriter.sweep(passes::first_of<lower_depthwise, put_channels_last, unfuse_wide_attention>);
}

}  // namespace skerry::gpu
