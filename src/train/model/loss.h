#pragma once

#include "core/graph/graph.h"

namespace skerry::training {

enum class Loss { cross_entropy, nll, mse, l1, bce };

std::string_view name_of(Loss loss);

/// What a model's output holds.
struct Ending {
  enum class Kind { plain, probabilities, log_probabilities, sigmoid };

  Kind kind = Kind::plain;
  ValueId logits = no_value;  ///< What a final Softmax or Sigmoid reads, if there is one
  Shape sample;               ///< The output's shape for one sample
  std::optional<int> axis;    ///< Of `sample`: the one that a softmax runs along

  /// Whether a sample has one row of numbers, whatever axes of size 1 are around it.
  bool is_row() const;
};

/// Looks at the nodes before output 0, and at a `result` of theirs. With `by_rows` its first axis
/// counts samples, and else all of it is one.
Ending find_ending(const Graph& graph, const Tensor& result, bool by_rows);

struct Objective {
  Loss loss = Loss::cross_entropy;
  Ending ending;
  bool by_rows = true;

  /// Whether the truth may have fewer rows than the output, whose last only fill a fixed batch.
  bool is_padded = false;

  /// If the truth holds classes, the axis of `ending.sample` that has their scores.
  std::optional<int> class_axis;

  /// Its first axis counts samples.
  ValueInfo truth;
};

/// Adds the truth as the last input, and replaces the outputs by the loss of output 0. Where it can
/// be measured, accuracy gets a second output, as `Problem::scores` wants it. Values keep their
/// ids.
void add_loss(Model& model, const Objective& objective);

}  // namespace skerry::training
