#pragma once

// Which constants of a loaded graph are weights.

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

}  // namespace skerry::training
