#include "quantize/search/search.h"

#include <algorithm>
#include <numeric>

namespace skerry::quantization {
namespace {

/// How many of the widened steps are tried in 8 bits again. Each try runs all samples.
constexpr Index most_retries = 8;

}  // namespace

std::string shortfall(const ModelErrors& errors, const QuantizerConfig& settings) {
  if (settings.min_snr_db && errors.worst_snr_db() < *settings.min_snr_db) {
    return format("the worst output reaches {:.1f} dB, short of {:g} dB", errors.worst_snr_db(),
                  *settings.min_snr_db);
  }
  if (settings.max_accuracy_loss && errors.accuracy_loss() > *settings.max_accuracy_loss + 1e-9) {
    return format("accuracy falls by {:.3g} points, more than {:g}", 100 * errors.accuracy_loss(),
                  100 * *settings.max_accuracy_loss);
  }
  return "";
}

std::vector<int> search_mixed_precision(const QuantizerConfig& settings,
                                        const std::vector<double>& sensitivities,
                                        FunctionRef<ModelErrors(std::span<const int>)> trial) {
  const auto suffices = [&](std::span<const int> steps) {
    return shortfall(trial(steps), settings).empty();
  };
  std::vector<int> steps(sensitivities.size());
  std::iota(steps.begin(), steps.end(), 0);
  std::ranges::sort(steps, {}, [&](int i) { return std::pair(-sensitivities[i], i); });
  const std::string missing = shortfall(trial(steps), settings);
  require(missing.empty(),
          "even with every layer as wide as it can be, {}; ask for less, or keep the worst layers "
          "in float",
          missing);

  Index too_few = 0;
  Index enough = std::ssize(steps);
  while (enough - too_few > 1) {
    // A few layers are usually enough, so the count doubles before the interval is halved.
    const Index count = std::min(2 * too_few + 1, (too_few + enough) / 2);
    (suffices(std::span(steps).first(count)) ? enough : too_few) = count;
  }
  steps.resize(enough);

  // The last is known to be needed. It may have made others unnecessary.
  for (Index i = enough - 2; i >= std::max<Index>(enough - 1 - most_retries, 0); --i) {
    std::vector<int> fewer = steps;
    fewer.erase(fewer.begin() + i);
    if (suffices(fewer)) steps = std::move(fewer);
  }
  return steps;
}

}  // namespace skerry::quantization
