#include "train/loop/settings.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace skerry::training {

float LoopSettings::peak_rate() const {
  return rate.value_or(optimizer.kind == OptimizerSettings::Kind::sgd ? 0.01F : 0.001F);
}

float LoopSettings::rate_at(Index done, Index total) const {
  const auto ratio = [](Index a, Index b) {
    return static_cast<double>(a) / static_cast<double>(std::max<Index>(b, 1));
  };
  const double spent = ratio(done - warmup, total - warmup);
  const double factor = done < warmup                  ? ratio(done, warmup)
                        : schedule == Schedule::linear ? 1 - spent
                        : schedule == Schedule::cosine
                            ? (1 + std::cos(std::numbers::pi * spent)) / 2
                            : 1;
  return static_cast<float>(peak_rate() * factor);
}

}  // namespace skerry::training
