#pragma once

#include <string>
#include <vector>

namespace skerry {

/// How much of what `run` or `eval` fed a quantized model lay outside the range that it holds.
struct ClippedInput {
  std::string input;
  double share = 0;

  /// The range, after whatever the model itself does to the input first.
  double low = 0;
  double high = 0;
};

/// A sentence for each input of which anything was clipped.
std::vector<std::string> clipping_lines(const std::vector<ClippedInput>& inputs);

}  // namespace skerry
