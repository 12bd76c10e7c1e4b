#include "quantize/search/fallback_search.h"

#include <algorithm>

namespace skerry::quantization {
namespace {

/// The search spends this many times as long on sensitivities as the report does.
constexpr double effort = 4;

/// The search ends when what is left to save is this fraction of the time and of the size.
constexpr double close_enough = 0.02;

/// The largest normalized error that the search accepts. It is below 1, since the result looks
/// better on the samples that guided it than on others.
constexpr double aim = 0.95;

/// A margin may make the weights this much larger.
constexpr double most_growth = 1.25;

Widening with(Widening widening, std::span<const Promotion> promotions) {
  for (const Promotion& promotion : promotions) promotion.apply(widening);
  return widening;
}

struct FallbackSearch {
  /// The promotions to add to `base` for a normalized error of at most `most`. They are to the
  /// first of `fallbacks`, and to later ones only where that is not enough.
  std::vector<Promotion> promotions(std::span<const Fallback> fallbacks, Widening base,
                                    double most) {
    const int bits = fallbacks[0].bits;
    std::vector<Promotion> order = rank(bits, base);
    std::vector<Promotion> taken;
    if (fallbacks.size() > 1 && trial(with(base, order)).worst.normalized_error > most) {
      taken = promotions(fallbacks.subspan(1), with(base, order), most / 2);
      base = with(base, taken);
      if (trial(base).worst.normalized_error <= most) return taken;
      order = rank(bits, base);
    }
    const auto first = [&](std::size_t count) {
      return with(base, std::span(order).first(std::min(count, order.size())));
    };
    const double most_bytes = most_growth * costs.of(place(base)).bytes;
    const auto suffices = [&](std::size_t count) {
      const ModelErrors errors = trial(first(count));
      // Only unrounded results are cheap enough to spend on a margin.
      return errors.worst.normalized_error <= most &&
             (bits != unrounded_bits || errors.has_margin ||
              costs.of(place(first(count + 1))).bytes > most_bytes);
    };
    std::size_t too_few = 0;
    std::size_t enough = order.size();
    while (enough > too_few + 1 && !cost_the_same(first(too_few + 1), first(enough))) {
      const std::size_t count = (too_few + enough) / 2;
      (suffices(count) ? enough : too_few) = count;
    }
    taken.insert(taken.end(), order.begin(), order.begin() + static_cast<Index>(enough));
    return taken;
  }

  std::vector<Promotion> rank(int bits, const Widening& base) const {
    const Placement placement = place(base);
    const Sensitivities sensitivities = measure_sensitivities(
        job, calibration.recipe(placement, job.constraints), criteria, effort);
    return rank_promotions(calibration.network, job.settings, bits, base, sensitivities, costs,
                           place);
  }

  ModelErrors trial(const Widening& widening) {
    const Placement placement = place(widening);
    return evaluator(calibration.recipe(placement, job.constraints), "Trying wider layers");
  }

  /// Whether the search can stop, since both cost about the same. A small model is always searched
  /// to the end.
  bool cost_the_same(const Widening& fewer, const Widening& more) const {
    const Cost low = costs.of(place(fewer));
    const Cost high = costs.of(place(more));
    return fewer.results.size() > 64 && high.time <= low.time * (1 + close_enough) &&
           high.bytes <= low.bytes * (1 + close_enough);
  }

  const Job& job;
  const Calibration& calibration;
  const Criteria& criteria;
  Evaluator& evaluator;
  PlaceWith place;
  CostModel costs{calibration.network, job.constraints};
};

}  // namespace

Widening search_fallbacks(const Job& job, const Calibration& calibration, const Criteria& criteria,
                          Evaluator& evaluator, PlaceWith place) {
  const Widening none(calibration.network);
  FallbackSearch search = {job, calibration, criteria, evaluator, place};
  return with(none, search.promotions(job.constraints.fallbacks, none, aim));
}

}  // namespace skerry::quantization
