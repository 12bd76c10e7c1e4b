#pragma once

#include "core/passes/pipeline.h"

namespace skerry::training {

/// Turns the constants named in `parameters` into state, so that they can change, and switches
/// Dropout on. Throws unless each is float32.
///
/// A BatchNormalization whose scale or bias is a parameter then uses the batch's statistics and
/// updates its running ones, which become state too. So does one whose running statistics are named
/// in `statistics`, even in a subgraph.
void enter_training_mode(Graph& graph, const Strings& parameters, const Strings& statistics = {});

/// Makes a BatchNormalization use the batch's statistics, as PyTorch does. The caller adds the
/// outputs for the new running statistics.
void use_batch_statistics(Node& node);

struct AutodiffOptions {
  /// False leaves the input that multiplies the gradients unread, as if it were 1.
  bool is_weighted = true;

  /// Has the loss take few kernels, as a device needs. That rounds differently.
  bool fuses_loss = false;
};

/// Adds the backward pass to a graph whose output 0 is a scalar float32 loss.
///
/// It gains two inputs: a float32 scalar that multiplies the gradients, and an int64 scalar that
/// seeds Dropout. It gains an output for each of `parameters`, which name state or inputs: its
/// gradient, or zeros if the loss does not depend on it.
///
/// Loops are unrolled. Composites are expanded, but for those that have a gradient or are one.
/// Throws `NotYetKnown` if a gradient needs a size that is open.
void differentiate(Graph& graph, const Strings& parameters, const Backend& host,
                   const AutodiffOptions& options = {});

/// For `PassOptions::keeps_whole`: whether a composite is expanded only after autodiff.
bool is_whole_in_training(const Node& composite);

}  // namespace skerry::training
