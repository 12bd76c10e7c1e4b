#pragma once

#include "quantize/quantizer.h"
#include "tools/commands/common/options.h"
#include "tools/commands/quantize/spooled_feeds.h"

namespace skerry {

/// Maps an input to the output of the previous run that feeds it.
using StateLinks = std::map<std::string, std::string>;

/// `inputs` are the samples.
struct QuantizeOptions : ModelOptions {
  // The goal of mixed precision, if the user states none.
  static constexpr double default_accuracy_loss = 0.01;
  static constexpr double default_snr_db = 30;

  FeedStream feeds;                  ///< If set, in place of `inputs`
  std::optional<Index> max_samples;  ///< Spread evenly over all
  StateLinks state;
  DataPath truth;
  std::filesystem::path labels;

  quantization::QuantizerConfig settings;  ///< Its `threads` are not used
  Strings only_nodes;                      ///< Unless empty, all others stay in float

  std::filesystem::path output;
  ExternalWeights external = ExternalWeights::if_needed;
  bool unsigned_weights = false;  ///< In the file that `quantize` writes
};

Schema schema_of(QuantizeOptions& options);

/// Adds what `compile` has too: all but MODEL and `--output`.
void add_quantizer_options(Schema& schema, QuantizeOptions& options);

void add_deny_lists(Schema& schema, QuantizeOptions& options, const OptionTraits& traits = {});

}  // namespace skerry
