#pragma once

#include "quantize/quantizer.h"
#include "tools/commands/common/options.h"
#include "tools/commands/quantize/spooled_feeds.h"

namespace skerry {

/// For inputs, the outputs that they get from the run before.
using StateLinks = std::map<std::string, std::string>;

/// `inputs` are the samples.
struct QuantizeOptions : ModelOptions {
  FeedStream feeds;                  ///< If set, in place of `inputs`
  std::optional<Index> max_samples;  ///< Spread evenly over all
  StateLinks state;
  std::filesystem::path truth;
  std::filesystem::path labels;

  quantization::Settings settings;  ///< Its `threads` are not used
  Strings only_nodes;               ///< Unless empty, all others stay in float

  std::filesystem::path output;
  ExternalWeights external = ExternalWeights::if_needed;
  bool unsigned_weights = false;  ///< In the file that `quantize` writes
};

}  // namespace skerry
