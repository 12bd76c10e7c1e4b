#include "quantize/widen/rescue.h"

#include <algorithm>

namespace skerry::quantization {
namespace {

/// Choosing is worth more time than a report on the layers is.
constexpr double effort = 4;

/// The search ends when what is left to save is this fraction of the time and of the size.
constexpr double close_enough = 0.02;

/// The samples that guide a search flatter its result, so this is the most damage that it accepts.
constexpr double aim = 0.95;

/// A margin may make the weights this much larger.
constexpr double most_growth = 1.25;

Widening with(Widening widening, std::span<const Remedy> remedies) {
  for (const Remedy& remedy : remedies) remedy.apply(widening);
  return widening;
}

class Rescuer {
 public:
  Rescuer(const Job& job, const Calibration& calibration, const Standard& standard, Judge& judge,
          PlaceWith place)
      : job_(job),
        calibration_(calibration),
        standard_(standard),
        judge_(judge),
        place_(place),
        costs_(calibration.network, calibration.seen, job.constraints) {}

  /// The remedies of the first of `fallbacks` to add to `base`, and of later ones if those are not
  /// enough, for a damage of at most `most`.
  std::vector<Remedy> remedies(std::span<const Fallback> fallbacks, Widening base, double most) {
    const int bits = fallbacks[0].bits;
    std::vector<Remedy> order = rank(bits, base);
    std::vector<Remedy> taken;
    if (fallbacks.size() > 1 && trial(with(base, order)).worst.damage > most) {
      taken = remedies(fallbacks.subspan(1), with(base, order), most / 2);
      base = with(base, taken);
      if (trial(base).worst.damage <= most) return taken;
      order = rank(bits, base);
    }
    const auto first = [&](std::size_t count) {
      return with(base, std::span(order).first(std::min(count, order.size())));
    };
    const double most_bytes = most_growth * costs_.of(place_(base)).bytes;
    const auto suffices = [&](std::size_t count) {
      const Errors errors = trial(first(count));
      // Only unrounded results are cheap enough to spend on a margin.
      return errors.worst.damage <= most &&
             (bits != unrounded_bits || errors.has_margin ||
              costs_.of(place_(first(count + 1))).bytes > most_bytes);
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

 private:
  std::vector<Remedy> rank(int bits, const Widening& base) const {
    const Placement placement = place_(base);
    const OwnDamages own = own_damages(job_, calibration_.recipe(placement, job_.constraints),
                                       calibration_.seen, standard_, effort);
    return rank_remedies(calibration_.network, job_.settings, bits, base, own, costs_, place_);
  }

  Errors trial(const Widening& widening) {
    const Placement placement = place_(widening);
    return judge_(calibration_.recipe(placement, job_.constraints), "Trying wider layers");
  }

  /// On a long search only: a short one may as well end on the fewest layers.
  bool cost_the_same(const Widening& fewer, const Widening& more) const {
    const Cost low = costs_.of(place_(fewer));
    const Cost high = costs_.of(place_(more));
    return fewer.results.size() > 64 && high.time <= low.time * (1 + close_enough) &&
           high.bytes <= low.bytes * (1 + close_enough);
  }

  const Job& job_;
  const Calibration& calibration_;
  const Standard& standard_;
  Judge& judge_;
  PlaceWith place_;
  CostModel costs_;
};

}  // namespace

Widening rescue(const Job& job, const Calibration& calibration, const Standard& standard,
                Judge& judge, PlaceWith place) {
  const Widening none(calibration.network);
  Rescuer rescuer(job, calibration, standard, judge, place);
  return with(none, rescuer.remedies(job.constraints.fallbacks, none, aim));
}

}  // namespace skerry::quantization
