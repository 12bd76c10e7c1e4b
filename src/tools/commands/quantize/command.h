#pragma once

#include "quantize/quantizer.h"
#include "tools/commands/common/options.h"
#include "tools/commands/quantize/findings.h"
#include "tools/commands/quantize/map_accuracy.h"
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

struct SampleSet {
  std::unique_ptr<Dataset> data;
  std::unique_ptr<Dataset> with_state;  ///< Null unless a state is carried through `data`
  std::unique_ptr<BatchSource> chosen;  ///< Those to use
  Ints truth;                           ///< Of each of those, or empty
  std::unique_ptr<MapAccuracy> maps;    ///< In place of that, if it has a class for each place
};

/// It may set samples aside beside the output.
SampleSet open_samples(const Model& model, const QuantizeOptions& options, Progress& progress);

/// What `quantize` does between loading and saving.
quantization::Quantized quantize_model(Model model, const SampleSet& samples,
                                       const QuantizeOptions& options, Progress& progress);

QuantizeResult quantize(const QuantizeOptions& options, Progress& progress);

}  // namespace skerry
