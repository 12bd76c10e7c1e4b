#pragma once

#include "quantize/findings.h"
#include "quantize/quantizer.h"
#include "tools/commands/common/options.h"
#include "tools/commands/common/report.h"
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

struct QuantizeResult {
  std::filesystem::path path;  ///< Empty for a model that came as bytes
  std::filesystem::path output;
  Index float_bytes = 0;  ///< Of the constants
  Index quantized_bytes = 0;
  quantization::Findings findings;
  ChosenBackend backend;  ///< Of the float passes
};

void write_text(const QuantizeResult& result, const Style& style, Sink out);
void write_json(const QuantizeResult& result, Sink out);
void write_page(const QuantizeResult& result, Page& page);

struct SampleSet {
  std::unique_ptr<Dataset> data;
  std::unique_ptr<Dataset> with_state;  ///< Null unless a state is carried through `data`
  std::unique_ptr<BatchSource> chosen;  ///< The samples that are used
  Ints truth;                           ///< The class of each chosen sample, or empty

  /// Replaces `truth` if that has a class for each pixel or step. It gives the share of places at
  /// which a model ranks the true class first.
  std::function<double(const Model&)> map_accuracy;
};

/// Opens the calibration samples. It may keep some in a temporary file beside the output.
SampleSet open_samples(const Model& model, const QuantizeOptions& options, Progress& progress);

/// What `quantize` does between loading and saving.
quantization::Quantized quantize_model(Model model, const SampleSet& samples,
                                       const QuantizeOptions& options, Progress& progress);

QuantizeResult quantize(const QuantizeOptions& given, Progress& progress);

}  // namespace skerry
