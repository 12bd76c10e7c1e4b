#pragma once

#include "tools/commands/quantize/map_accuracy.h"
#include "tools/commands/quantize/options.h"
#include "tools/commands/quantize/result.h"

namespace skerry {

struct SampleSet {
  std::unique_ptr<Dataset> data;
  std::unique_ptr<Dataset> with_state;  ///< Null unless a state is carried through `data`
  std::unique_ptr<BatchSource> chosen;  ///< The samples that are used
  Ints truth;                           ///< The class of each chosen sample, or empty
  /// Replaces `truth` if that has a class for each pixel or step.
  std::unique_ptr<MapAccuracy> maps;
};

/// Opens the calibration samples. It may keep some in a temporary file beside the output.
SampleSet open_samples(const Model& model, const QuantizeOptions& options, Progress& progress);

/// What `quantize` does between loading and saving.
quantization::Quantized quantize_model(Model model, const SampleSet& samples,
                                       const QuantizeOptions& options, Progress& progress);

QuantizeResult quantize(const QuantizeOptions& options, Progress& progress);

}  // namespace skerry
