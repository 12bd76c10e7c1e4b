#pragma once

// Which constants of a loaded graph are weights, which of those to train, and how they start.

#include "core/base/progress.h"
#include "core/onnx/origins.h"
#include "train/model/bodies.h"

namespace skerry::training {

struct Weight {
  enum class Kind {
    layer,      ///< Of a product, a convolution or a recurrence, or its bias
    embedding,  ///< Rows that are looked up
    scale,
    shift,
    slope,
    mean,  ///< This and the next are BatchNorm's running statistics
    variance,
    other,     ///< Recorded as a parameter, but its use does not tell how to initialize it
    doubtful,  ///< It could be trained, but seems to be a scalar, a mask or preprocessing
  };

  enum class Verdict {
    learned,
    fixed,
    unsure,      ///< The file does not tell which
    other_type,  ///< A layer's weight that is not float32
  };

  ValueId id = no_value;
  Kind kind = Kind::doubtful;
  Verdict verdict = Verdict::fixed;
  std::vector<int> nodes;  ///< The positions, in the outline, of those that read it
  int layer = -1;          ///< The position of the node that it belongs to

  bool is_statistic() const { return kind == Kind::mean || kind == Kind::variance; }
};

/// The float constants that are, or may be, weights, in the order of their use. The constants must
/// own their elements.
std::vector<Weight> find_weights(const Outline& outline, const Origins& origins);

/// `--only` and `--freeze`. A name is a weight's, a node's or its module's, a pattern, or a part
/// between dots or slashes.
struct WeightFlags {
  Strings only;
  Strings freeze;
};

/// Gives the weights that `only` names, or all learned ones if it is empty, without those that
/// `freeze` names. It also gives the running statistics of each BatchNorm that is to use the
/// batch's statistics. Throws if a name matches nothing, or if the flags leave undecided a weight
/// that cannot be trained or that may be a fixed table.
std::vector<Weight> choose_weights(const Outline& outline, const std::vector<Weight>& weights,
                                   const WeightFlags& flags, Progress& progress);

/// Whether `flags` could have selected exactly `trained`, under any rule for what counts as a
/// weight.
bool could_choose(const Outline& outline, const std::vector<Weight>& weights,
                  const WeightFlags& flags, const Strings& trained);

/// Draws `chosen` from the distributions that PyTorch's layers start with, and resets the running
/// statistics among them. `graph` is an outline, and `inputs` are types that its original
/// accepts.
void initialize(Graph& graph, const std::vector<Weight>& chosen, const std::vector<Type>& inputs,
                Index seed);

/// Makes the last layer before output `output` give `classes` float32 scores in place of
/// `old_classes`. Gives its new weights, which are zeros. Throws if there is no such layer.
ValueIds replace_head(Graph& graph, std::size_t output, Index old_classes, Index classes,
                      const std::vector<Type>& inputs);

}  // namespace skerry::training
