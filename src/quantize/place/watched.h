#pragma once

#include "quantize/calibrate/observe.h"

namespace skerry::quantization {

/// A float tensor by which a quantized model is judged.
struct Watched {
  ValueId id;
  Index layer_channels;  ///< Of the layer whose plain sums it holds, as logits are, or else 0

  /// For each Concat that its values pass through, the sizes of the parts.
  std::vector<Ints> joined;
};

/// For each step: whether it is a choice, such as an ArgMax, a threshold or a suppression of boxes,
/// or follows one, with no layer after it. A small error before it can reorder its whole result.
std::vector<bool> find_choices(const Network& network);

/// The float outputs. For those that come from a choice, what that is made from.
std::vector<Watched> watched_values(const Network& network, const Observations& seen);

}  // namespace skerry::quantization
