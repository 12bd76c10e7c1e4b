#include "tools/commands/common/clipping.h"

#include "tools/report/numbers.h"

namespace skerry {

std::vector<std::string> clipping_lines(const std::vector<ClippedInput>& inputs) {
  std::vector<std::string> lines;
  for (const auto& [input, share, low, high] : inputs) {
    if (share == 0) continue;
    lines.push_back(format(
        "{} of the values from the input '{}' were clipped to the quantized range, {:.4g} to "
        "{:.4g}.",
        share < 0.0001 ? "Under 0.01%" : percent_text(share, 2), input, low, high));
  }
  return lines;
}

}  // namespace skerry
