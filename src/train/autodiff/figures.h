#pragma once

// A classifier's figures are computed in its graph, so that a device gives back two numbers and not
// all scores.

#include "core/passes/rewriter.h"

namespace skerry::training {

/// Replaces output `scores` by the number of right answers, as a float32 scalar. The truth is the
/// last input. If that holds classes, the output has a score for each on axis 1. If it holds
/// float32 0s and 1s, the output holds logits.
void count_right_answers(Model& model, std::size_t scores);

/// Makes one `ops::CrossEntropy` of a LogSoftmax along rows, its mean loss, and the count of its
/// right answers. Spelled out, those and their gradient are over a dozen tiny kernels in a chain.
void fuse_cross_entropy(passes::Rewriter& rewriter);

}  // namespace skerry::training
