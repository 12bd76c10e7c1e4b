#include "quantize/widen/remedies.h"

#include <algorithm>

#include "core/base/interrupt.h"

namespace skerry::quantization {
namespace {

/// A tenth more size is as bad as this many tenths more time.
constexpr double size_weight = 4;

/// Weighing a remedy takes a pass over the network. Those past this many come last, by damage.
constexpr std::size_t most_weighed = 768;

/// What a remedy changes. Entry 2i of both lists is about step i's results and time, and entry
/// 2i + 1 about its weights and size.
struct Effect {
  Remedy remedy;
  std::vector<int> cured;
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

Effect effect_of(const Network& network, const Remedy& remedy, const Placement& before,
                 const Placement& after, const CostModel& costs, Cost whole) {
  Effect effect = {remedy};
  for (int i = 0; i < std::ssize(network.steps); ++i) {
    if (widest_result(network, after, i) > widest_result(network, before, i))
      effect.cured.push_back(2 * i);
    if (network.steps[i].layer && weight_width(after, i) > weight_width(before, i))
      effect.cured.push_back(2 * i + 1);
    const Cost was = costs.of(before, i);
    const Cost is = costs.of(after, i);
    if (is.time > was.time) effect.costs.emplace_back(2 * i, (is.time - was.time) / whole.time);
    if (is.bytes > was.bytes)
      effect.costs.emplace_back(2 * i + 1, size_weight * (is.bytes - was.bytes) / whole.bytes);
  }
  return effect;
}

/// Orders remedies by starting with all of them and giving them up. A layer is fast again only once
/// all that slow it are gone, so they go together: first those that save the most for their damage.
class Ranking {
 public:
  Ranking(const std::vector<Effect>& effects, const std::vector<double>& damages)
      : effects_(effects), damages_(damages), cures_(damages.size()), payers_(damages.size()) {
    for (int k = 0; k < std::ssize(effects); ++k) {
      for (const int entry : effects[k].cured) ++cures_[entry];
      for (const auto& [entry, cost] : effects[k].costs) payers_[entry].push_back(k);
    }
  }

  /// The most needed first.
  std::vector<Remedy> order() && {
    std::vector<Remedy> order;
    std::vector<bool> is_given_up(effects_.size());
    for (std::vector<int> group = best(); !group.empty(); group = best()) {
      std::ranges::sort(group, std::greater());
      for (const int k : group) {
        for (const int entry : effects_[k].cured) --cures_[entry];
        for (const auto& [entry, cost] : effects_[k].costs) std::erase(payers_[entry], k);
        order.push_back(effects_[k].remedy);
        is_given_up[k] = true;
      }
    }
    for (std::size_t k = effects_.size(); k-- > 0;) {
      if (!is_given_up[k]) order.push_back(effects_[k].remedy);
    }
    std::ranges::reverse(order);
    return order;
  }

 private:
  std::vector<int> best() {
    const std::vector<int>* found = nullptr;
    double most = -1;
    for (const std::vector<int>& group : payers_) {
      const double worth = group.empty() ? -1 : saving_for_damage(group);
      if (worth > most) std::tie(found, most) = std::pair(&group, worth);
    }
    return found == nullptr ? std::vector<int>() : *found;
  }

  double saving_for_damage(const std::vector<int>& group) {
    double saving = 0;
    double damage = 1e-9;
    for (const int k : group) {
      for (const int entry : effects_[k].cured)
        damage += --cures_[entry] == 0 ? damages_[entry] : 0;
      for (const auto& [entry, cost] : effects_[k].costs) {
        if (payers_[entry][0] == k && std::ranges::includes(group, payers_[entry])) saving += cost;
      }
    }
    for (const int k : group) {
      for (const int entry : effects_[k].cured) ++cures_[entry];
    }
    return saving / damage;
  }

  const std::vector<Effect>& effects_;
  const std::vector<double>& damages_;
  // For each entry, among the remedies that are left.
  std::vector<int> cures_;
  std::vector<std::vector<int>> payers_;  ///< In rising order
};

}  // namespace

void Remedy::apply(Widening& widening) const {
  int& width = (of_weights ? widening.weights : widening.results)[step];
  width = std::max(width, bits);
}

std::vector<Remedy> rank_remedies(const Network& network, const Settings& settings, int bits,
                                  const Widening& base, const OwnDamages& damages,
                                  const CostModel& costs, PlaceWith place) {
  // Weights in float take twice the room of those in 16 bits, and are no better.
  const int weight_bits = bits == unrounded_bits && !settings.falls_back_to_float ? 16 : bits;
  const Placement before = place(base);
  std::vector<double> left;
  std::vector<Remedy> remedies;
  for (int i = 0; i < std::ssize(network.steps); ++i) {
    const Step& step = network.steps[i];
    left.insert(left.end(), {damages.results[i], damages.weights[i]});
    const bool rounds = std::ranges::any_of(
        step.results, [&](ValueId id) { return before.bits[id] < std::min(bits, unrounded_bits); });
    if (rounds && is_table(network, step)) {
      remedies.push_back({i, true, weight_bits});
    } else if (rounds) {
      remedies.push_back({i, false, bits});
    }
    if (step.layer && weight_width(before, i) < weight_bits)
      remedies.push_back({i, true, weight_bits});
  }
  std::ranges::sort(remedies, {}, [&](const Remedy& remedy) {
    const int entry =
        2 * remedy.step + (remedy.of_weights && network.steps[remedy.step].layer ? 1 : 0);
    return std::pair(-left[entry], entry);
  });

  const Cost whole = costs.of(before);
  std::vector<Effect> effects;
  for (const Remedy& remedy : std::span(remedies).first(std::min(remedies.size(), most_weighed))) {
    check_interrupt();
    Widening widening = base;
    remedy.apply(widening);
    effects.push_back(effect_of(network, remedy, before, place(widening), costs, whole));
  }
  std::ranges::copy(Ranking(effects, left).order(), remedies.begin());
  return remedies;
}

}  // namespace skerry::quantization
