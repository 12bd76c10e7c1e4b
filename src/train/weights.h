#pragma once

// Which constants of a loaded graph are weights, and which of those to train.

#include "base/progress.h"
#include "graph/graph.h"

namespace skerry::training {

/// Turns off what a graph that was exported for training has on: Dropout, and batch statistics.
void enter_inference_mode(Graph& graph);

/// Undoes an exporter's merging of equal constants, so that each layer has its own.
void separate_weights(Graph& graph);

struct Weight {
  enum class Kind {
    layer,      ///< Of a product, a convolution or a recurrence, or its bias
    embedding,  ///< Rows that are looked up
    scale,
    shift,
    slope,
    mean,  ///< This and the next are BatchNorm's running statistics
    variance,
    doubtful,  ///< It could be trained, but seems to be a scalar, a mask or preprocessing
  };

  ValueId id = no_value;
  Kind kind = Kind::doubtful;
  std::vector<int> nodes;  ///< The positions of those that read it
  int layer = -1;          ///< That of the node that it belongs to

  bool is_statistic() const { return kind == Kind::mean || kind == Kind::variance; }
};

/// The float32 constants that are, or may be, weights, in the order of their use.
std::vector<Weight> find_weights(const Graph& graph);

/// Those of `weights` that `only` names, or all but the doubtful if it is empty, less those that
/// `freeze` names. A name is a weight's, a node's or its module's, a pattern, or a part between
/// dots or slashes. Throws if one names nothing.
std::vector<Weight> choose_weights(const Graph& graph, const std::vector<Weight>& weights,
                                   const Strings& only, const Strings& freeze, Progress& progress);

}  // namespace skerry::training
