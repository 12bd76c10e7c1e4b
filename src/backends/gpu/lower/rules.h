#pragma once

// The GPU's own rules. They see only the nodes that are placed on it.

#include "core/passes/rules.h"

namespace skerry::gpu {

/// Takes the layers whose filters each read one channel, and their filters' gradients.
Vars lower_depthwise(passes::Rewriter& r, const Node& node);

/// Puts the channels of a convolution's weights last.
Vars put_channels_last(passes::Rewriter& r, const Node& node);

/// Spells out an attention that the kernel has no room for.
Vars unfuse_wide_attention(passes::Rewriter& r, const Node& node);

/// Gives an integer layer signed weights, in the order that its kernel reads.
Vars pack_integer_weights(passes::Rewriter& r, const Node& node);

// Passes over the whole graph, whose files say what they do.
void keep_maxima(passes::Rewriter& rewriter);
void fuse_reduced_rows(passes::Rewriter& rewriter);
void recompute_shifts(passes::Rewriter& rewriter);
void join_updates(passes::Rewriter& rewriter);

/// Runs them all.
void lower(passes::Rewriter& rewriter);

}  // namespace skerry::gpu
