#include "quantize/refine/probabilities.h"

#include <cmath>

#include "quantize/judge/judge.h"

namespace skerry::quantization {
namespace {

constexpr Index most_batches = 32;

/// Past either of these, too many probabilities are under a step.
constexpr double least_snr_db = 20;
constexpr double most_lost = 0.2;

struct Damage {
  Powers powers;
  double sum = 0;
  double erased = 0;  ///< The sum of those that round to 0

  void add(std::span<const float> probabilities, double step) {
    for (const double p : probabilities) {
      if (!std::isfinite(p)) continue;
      const double rounded = std::rint(p / step) * step;
      powers.signal += p * p;
      powers.noise += (p - rounded) * (p - rounded);
      sum += p;
      erased += rounded == 0 ? p : 0;
    }
  }
};

void bar_readers(const Network& network, const Step& step, Hazards& hazards) {
  for (const ValueId id : step.results) {
    for (const int i : network.readers[id]) {
      if (!hazards.reasons[i].empty()) continue;
      hazards.reasons[i] = "it reads probabilities that rounding would ruin";
      const Step& reader = network.steps[i];
      if (reader.kind == Kind::moves || reader.kind == Kind::joins)
        bar_readers(network, reader, hazards);
    }
  }
}

}  // namespace

bool find_ruined_probabilities(const Job& job, const Recipe& recipe, Hazards& hazards) {
  const Network& network = recipe.network;
  ValueIds ids;
  for (int i = 0; i < std::ssize(network.steps); ++i) {
    const Step& step = network.steps[i];
    if (step.is(Op::Softmax) && recipe.placement.is_quantized(i)) ids.push_back(step.results[0]);
  }
  if (ids.empty()) return false;

  std::vector<Damage> damages(ids.size());
  const auto engine = job.probe(network.current(), ids);
  job.for_batches("", job.calibrating(most_batches), [&](const Job::Batch& batch) {
    const Tensors results = engine->run(batch.inputs);
    for (std::size_t k = 0; k < ids.size(); ++k) {
      const Grid grid = recipe.grid(ids[k], recipe.placement.bits[ids[k]]);
      damages[k].add(results[k].values<float>(), grid.scale);
    }
  });

  bool found = false;
  for (std::size_t k = 0; k < ids.size(); ++k) {
    const auto& [powers, sum, erased] = damages[k];
    const double snr_db = to_snr_db(powers.ratio());
    if (snr_db >= least_snr_db && erased <= most_lost * sum) continue;
    const int i = network.producer[ids[k]];
    hazards.reasons[i] = format(
        "rounding to {} bits would ruin its probabilities: {:.0f}% of their sum becomes 0, and the "
        "signal to noise is {:.1f} dB",
        recipe.placement.step_bits[i], 100 * erased / sum, snr_db);
    bar_readers(network, network.steps[i], hazards);
    found = true;
  }
  return found;
}

}  // namespace skerry::quantization
