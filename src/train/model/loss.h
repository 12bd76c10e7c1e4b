#pragma once

#include "core/graph/graph.h"

namespace skerry::training {

enum class Loss { cross_entropy, nll, mse, l1, bce };

std::string_view name_of(Loss loss);

/// What a model's output means, as far as its last nodes and its numbers tell.
struct OutputForm {
  enum class Kind { plain, probabilities, log_probabilities, sigmoid };

  Kind kind = Kind::plain;
  ValueId logits = no_value;  ///< What a final Softmax or Sigmoid reads, if there is one
  Shape sample;               ///< The output's shape for one sample
  std::optional<int> axis;    ///< Of `sample`: the one that a softmax runs along

  /// Whether a sample has one row of numbers, whatever axes of size 1 are around it.
  bool is_row() const;
};

/// Judges output 0 by the nodes before it and by one `result`. With `by_rows`, the result's first
/// axis counts samples; otherwise all of it is one sample.
OutputForm find_output_form(const Graph& graph, const Tensor& result, bool by_rows);

/// The axis of an output along which the last layer before it puts its features: the filters of a
/// convolution, the columns of a product's weights, or the axis of a softmax. Empty if there is no
/// such layer, or if a later node splits or merges that axis.
std::optional<int> last_layer_axis(const Graph& graph, std::size_t output,
                                   const std::vector<Type>& inputs);

struct Objective {
  Loss loss = Loss::cross_entropy;
  OutputForm form;
  bool by_rows = true;

  /// Whether the truth may have fewer rows than the output, whose last rows then only pad a fixed
  /// batch.
  bool is_padded = false;

  /// If the truth holds classes, the axis of `form.sample` that has their scores.
  std::optional<int> class_axis;

  /// Its first axis counts samples.
  ValueInfo truth;
};

/// Adds the truth as the last input, and replaces the outputs by the loss of output 0. Where it can
/// be measured, accuracy gets a second output, as `TrainingSetup::scores` wants it. Values keep
/// their ids.
void add_loss(Model& model, const Objective& objective);

}  // namespace skerry::training
