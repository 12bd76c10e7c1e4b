#pragma once

#include "api/commands.h"
#include "api/model_files.h"
#include "api/spooled_feeds.h"
#include "quantize/quantizer.h"
#include "report/quantization.h"

namespace skerry {

/// `inputs` are the samples.
struct QuantizeOptions : ModelOptions {
  std::span<const std::byte> model_bytes;  ///< If `model` is empty
  FeedStream feeds;                        ///< If set, in place of `inputs`
  std::optional<Index> max_samples;        ///< Spread evenly over all
  std::filesystem::path truth;
  std::filesystem::path labels;

  quantization::Settings settings;  ///< Its `threads` are not used
  Strings only_nodes;               ///< Unless empty, all others stay in float

  std::filesystem::path output;
  ExternalWeights external = ExternalWeights::if_needed;
};

QuantizeResult quantize(const QuantizeOptions& options, Progress& progress);

}  // namespace skerry
