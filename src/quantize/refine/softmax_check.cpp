#include "quantize/refine/refine.h"

#include <cmath>

namespace skerry::quantization {
namespace {

constexpr Index most_batches = 32;

/// Beyond either limit, too many probabilities are smaller than the scale.
constexpr double least_snr_db = 20;
constexpr double most_lost = 0.2;

struct RoundingLoss {
  SignalAndNoise snr;
  double sum = 0;
  double erased = 0;  ///< The sum of those that round to 0

  void add(std::span<const float> probabilities, double step) {
    for (const double p : probabilities) {
      if (!std::isfinite(p)) continue;
      const double rounded = std::rint(p / step) * step;
      snr.signal += p * p;
      snr.noise += (p - rounded) * (p - rounded);
      sum += p;
      erased += rounded == 0 ? p : 0;
    }
  }
};

void exclude_readers(const Network& network, const Step& step, Exclusions& exclusions) {
  for (const ValueId id : step.results) {
    for (const int i : network.readers[id]) {
      if (!exclusions.reasons[i].empty()) continue;
      exclusions.reasons[i] = "it reads probabilities that rounding would ruin";
      const Step& reader = network.steps[i];
      if (reader.only_moves()) exclude_readers(network, reader, exclusions);
    }
  }
}

}  // namespace

bool exclude_ruined_softmaxes(const Job& job, const Recipe& recipe, Exclusions& exclusions) {
  const Network& network = recipe.network;
  ValueIds ids;
  for (int i = 0; i < std::ssize(network.steps); ++i) {
    const Step& step = network.steps[i];
    if (step.is(Op::Softmax) && recipe.placement.is_quantized(i)) ids.push_back(step.results[0]);
  }
  if (ids.empty()) return false;

  std::vector<RoundingLoss> losses(ids.size());
  const auto engine = job.float_engine_for(network.current(), ids);
  job.for_batches("", job.calibrating(most_batches), [&](const Job::Batch& batch) {
    const Tensors results = engine->run(batch.inputs);
    for (std::size_t k = 0; k < ids.size(); ++k) {
      const QuantParams quant = recipe.params(ids[k], recipe.placement.bits[ids[k]]);
      losses[k].add(results[k].values<float>(), quant.scale());
    }
  });

  bool found = false;
  for (std::size_t k = 0; k < ids.size(); ++k) {
    const auto& [snr, sum, erased] = losses[k];
    const double snr_db = to_snr_db(snr.ratio());
    if (snr_db >= least_snr_db && erased <= most_lost * sum) continue;
    const int i = network.producer[ids[k]];
    exclusions.reasons[i] = format(
        "rounding to {} bits would ruin its probabilities: {:.0f}% of their sum becomes 0, and the "
        "signal to noise is {:.1f} dB",
        recipe.placement.step_bits[i], 100 * erased / sum, snr_db);
    exclude_readers(network, network.steps[i], exclusions);
    found = true;
  }
  return found;
}

}  // namespace skerry::quantization
