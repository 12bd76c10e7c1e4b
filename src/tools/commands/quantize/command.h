#pragma once

#include "tools/commands/quantize/map_accuracy.h"
#include "tools/commands/quantize/options.h"
#include "tools/commands/quantize/result.h"

namespace skerry {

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
