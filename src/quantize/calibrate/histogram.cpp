#include "quantize/calibrate/histogram.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace skerry::quantization {
namespace {

constexpr int bins = 2048;

/// Prefix sums over the bins of 1, f, f² and f'², each times the bin's count.
using Sums = std::array<double, 4>;

}  // namespace

Histogram::Histogram(Range range) : range_(range.with_zero()), counts_(bins) {}

void Histogram::add(std::span<const float> values) {
  const float factor = bins / range_.width();
  if (!std::isfinite(factor)) return;
  // Zeros go to spare bins in turn. Counting them in one bin would make each increment wait for the
  // last.
  constexpr int chunk = 256;
  std::array<std::uint32_t, bins + chunk> counts{};
  std::array<int, chunk> positions{};
  const float low = range_.min;
  for (std::size_t start = 0; start < values.size(); start += chunk) {
    const int count = static_cast<int>(std::min<std::size_t>(chunk, values.size() - start));
    const float* x = &values[start];
    for (int i = 0; i < count; ++i) {
      const float position = std::min(std::max(0.0F, (x[i] - low) * factor), bins - 1.0F);
      positions[i] = x[i] == 0 ? bins + i : static_cast<int>(position);
    }
    for (int i = 0; i < count; ++i) ++counts[positions[i]];
  }
  for (int i = 0; i < bins; ++i) counts_[i] += counts[i];
}

void Histogram::add(std::span<const float> values, std::span<const float> addends) {
  Floats effective(values.size());
  std::ranges::transform(values, addends, effective.begin(),
                         [](float x, float a) { return std::max(x, -a); });
  add(effective);
}

Range Histogram::best_range(const ActivationFunction& activation, double clipping_weight,
                            const Constraints& constraints) const {
  const double width = static_cast<double>(range_.width()) / bins;
  if (!std::isnormal(width)) return range_;
  const auto f = [&](double x) { return activation ? activation(x) : x; };
  std::vector<Sums> below(bins + 1);
  for (int i = 0; i < bins; ++i) {
    const double left = f(range_.min + i * width);
    const double right = f(range_.min + (i + 1) * width);
    const double y = (left + right) / 2;
    const double slope = (right - left) / width;
    const Sums terms = {1, y, y * y, slope * slope};
    for (int k = 0; k < 4; ++k) below[i + 1][k] = below[i][k] + terms[k] * counts_[i];
  }
  const auto clipping = [&](int begin, int end, double y) {
    const auto sum = [&](int k) { return below[end][k] - below[begin][k]; };
    return std::max(sum(2) - 2 * y * sum(1) + y * y * sum(0), 0.0);
  };
  const auto error = [&](Range range) {
    const QuantParams quant = params_for(range, 8, constraints);
    const auto [low, high] = range_of(quant);
    const auto bin = [&](double x) {
      return static_cast<int>(std::clamp<double>(std::rint((x - range_.min) / width), 0, bins));
    };
    const double rounding =
        (below[bin(high)][3] - below[bin(low)][3]) * quant.scale() * quant.scale();
    return rounding / 12 +
           clipping_weight * (clipping(0, bin(low), f(low)) + clipping(bin(high), bins, f(high)));
  };

  Range best = range_;
  double least = error(best);
  const auto consider = [&](Range range) {
    if (const double e = error(range); e < least && range.width() > 0) {
      least = e;
      best = range;
    }
  };
  // Shrink both ends together first, since a symmetric range gains nothing from one, and then each
  // alone.
  const float reach = std::max(-range_.min, range_.max);
  for (int round = 0; round < 5; ++round) {
    float part = 1;
    for (int i = 0; i < 256; ++i, part *= 0.98F) {
      if (round == 0) {
        consider({std::max(range_.min, -reach * part), std::min(range_.max, reach * part)});
      } else {
        consider(round % 2 == 1 ? Range{range_.min * part, best.max}
                                : Range{best.min, range_.max * part});
      }
    }
  }
  return best;
}

}  // namespace skerry::quantization
