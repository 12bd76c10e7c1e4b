#include "quantize/search/search.h"

#include <algorithm>

#include "core/base/interrupt.h"

namespace skerry::quantization {
namespace {

/// A tenth more size is as bad as this many tenths more time.
constexpr double size_weight = 4;

/// Finding a promotion's effect takes a pass over the network. Beyond this many, they come last and
/// in order of sensitivity.
constexpr std::size_t most_weighed = 768;

/// Gives one step's results, or its weights, more bits.
struct Promotion {
  int step;
  bool of_weights;
  int bits;
};

/// The sources of error that a promotion removes, and the costs that it adds. In both lists, entry
/// 2i stands for the results and the time of step i, and entry 2i + 1 for its weights and size.
struct Effect {
  Promotion promotion;
  std::vector<int> removed;
  std::vector<std::pair<int, double>> costs;
};

int widest_result(const Network& network, const Placement& placement, int step) {
  int widest = 0;
  for (const ValueId id : network.steps[step].results)
    widest = std::max(widest, placement.bits[id]);
  return widest;
}

int weight_width(const Placement& placement, int step) {
  return placement.is_quantized(step) ? placement.weight_bits[step] : float_bits;
}

Effect effect_of(const Network& network, const Promotion& promotion, const Placement& before,
                 const Placement& after, const CostModel& costs, Cost whole) {
  Effect effect = {promotion};
  for (int i = 0; i < std::ssize(network.steps); ++i) {
    if (widest_result(network, after, i) > widest_result(network, before, i))
      effect.removed.push_back(2 * i);
    if (network.steps[i].layer && weight_width(after, i) > weight_width(before, i))
      effect.removed.push_back(2 * i + 1);
    const Cost was = costs.of(before, i);
    const Cost is = costs.of(after, i);
    if (is.time > was.time) effect.costs.emplace_back(2 * i, (is.time - was.time) / whole.time);
    if (is.bytes > was.bytes)
      effect.costs.emplace_back(2 * i + 1, size_weight * (is.bytes - was.bytes) / whole.bytes);
  }
  return effect;
}

/// Orders promotions by backward elimination: it starts with all, and drops them a group at a time.
/// A layer is fast again only once every promotion that slows it is gone, so those form a group.
/// The group that saves the most for the error that it adds goes first.
class Ranking {
 public:
  Ranking(const std::vector<Effect>& effects, const std::vector<double>& sensitivities)
      : effects_(effects),
        sensitivities_(sensitivities),
        removers_(sensitivities.size()),
        payers_(sensitivities.size()) {
    for (int k = 0; k < std::ssize(effects); ++k) {
      for (const int entry : effects[k].removed) ++removers_[entry];
      for (const auto& [entry, cost] : effects[k].costs) payers_[entry].push_back(k);
    }
  }

  /// The most needed first.
  std::vector<Promotion> order() && {
    std::vector<Promotion> order;
    std::vector<bool> is_dropped(effects_.size());
    for (std::vector<int> group = best(); !group.empty(); group = best()) {
      std::ranges::sort(group, std::greater());
      for (const int k : group) {
        for (const int entry : effects_[k].removed) --removers_[entry];
        for (const auto& [entry, cost] : effects_[k].costs) std::erase(payers_[entry], k);
        order.push_back(effects_[k].promotion);
        is_dropped[k] = true;
      }
    }
    for (std::size_t k = effects_.size(); k-- > 0;) {
      if (!is_dropped[k]) order.push_back(effects_[k].promotion);
    }
    std::ranges::reverse(order);
    return order;
  }

 private:
  std::vector<int> best() {
    const std::vector<int>* found = nullptr;
    double most = -1;
    for (const std::vector<int>& group : payers_) {
      const double worth = group.empty() ? -1 : saving_per_error(group);
      if (worth > most) std::tie(found, most) = std::pair(&group, worth);
    }
    return found == nullptr ? std::vector<int>() : *found;
  }

  double saving_per_error(const std::vector<int>& group) {
    double saving = 0;
    double error = 1e-9;
    for (const int k : group) {
      for (const int entry : effects_[k].removed)
        error += --removers_[entry] == 0 ? sensitivities_[entry] : 0;
      for (const auto& [entry, cost] : effects_[k].costs) {
        if (payers_[entry][0] == k && std::ranges::includes(group, payers_[entry])) saving += cost;
      }
    }
    for (const int k : group) {
      for (const int entry : effects_[k].removed) ++removers_[entry];
    }
    return saving / error;
  }

  const std::vector<Effect>& effects_;
  const std::vector<double>& sensitivities_;
  // For each entry, among the promotions that are left: how many remove its error, and which add
  // its cost.
  std::vector<int> removers_;
  std::vector<std::vector<int>> payers_;  ///< In rising order
};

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
  for (const auto& [step, of_weights, bits] : promotions) {
    int& width = (of_weights ? widening.weights : widening.results)[step];
    width = std::max(width, bits);
  }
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

  /// All promotions to `bits` that `base` has not made yet. The first remove the most error for
  /// what
  /// they add to the time and the size.
  std::vector<Promotion> rank(int bits, const Widening& base) const {
    const Network& network = calibration.network;
    const Placement before = place(base);
    const Sensitivities sensitivities =
        measure_sensitivities(job, calibration.recipe(before, job.constraints), criteria, effort);
    // Weights in float take twice the room of those in 16 bits, and are no more accurate in effect.
    const int weight_bits = bits == unrounded_bits && !job.settings.falls_back_to_float ? 16 : bits;
    std::vector<double> left;
    std::vector<Promotion> promotions;
    for (int i = 0; i < std::ssize(network.steps); ++i) {
      const Step& step = network.steps[i];
      left.insert(left.end(), {sensitivities.results[i], sensitivities.weights[i]});
      const bool rounds = std::ranges::any_of(step.results, [&](ValueId id) {
        return before.bits[id] < std::min(bits, unrounded_bits);
      });
      const bool looks_up = is_table(network, step);
      if (rounds) promotions.push_back({i, looks_up, looks_up ? weight_bits : bits});
      if (step.layer && weight_width(before, i) < weight_bits)
        promotions.push_back({i, true, weight_bits});
    }
    std::ranges::sort(promotions, {}, [&](const Promotion& promotion) {
      const int entry = 2 * promotion.step +
                        (promotion.of_weights && network.steps[promotion.step].layer ? 1 : 0);
      return std::pair(-left[entry], entry);
    });

    const Cost whole = costs.of(before);
    std::vector<Effect> effects;
    for (const Promotion& promotion :
         std::span(promotions).first(std::min(promotions.size(), most_weighed))) {
      check_interrupt();
      const Placement after = place(with(base, {&promotion, 1}));
      effects.push_back(effect_of(network, promotion, before, after, costs, whole));
    }
    std::ranges::copy(Ranking(effects, left).order(), promotions.begin());
    return promotions;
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
