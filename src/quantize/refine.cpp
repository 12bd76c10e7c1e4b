#include "quantize/refine.h"

#include <algorithm>

#include "base/interrupt.h"
#include "quantize/bias.h"
#include "quantize/equalize.h"
#include "quantize/judge.h"
#include "quantize/moments.h"
#include "quantize/ranges.h"

namespace skerry::quantization {
namespace {

/// What trying one candidate may cost, in multiply-adds: about two seconds of one core.
constexpr double trial_budget = 8e10;

/// 16 bits have precision to spare, and their error would mostly come from clipping new samples.
constexpr float wide_headroom = 2;

using Histograms = std::map<ValueId, Histogram>;

/// Runs the samples once more. Gives the histograms of the 8-bit ranges, and rounds the weights.
Histograms study(const Job& job, Calibration& calibration, const Placement& placement) {
  const Network& network = calibration.network;
  Histograms histograms;
  std::map<int, MomentCollector> collectors;
  ValueIds probed;
  for (const ValueId id : network.tensors()) {
    const ValueId owner = placement.owner[id];
    if (placement.bits[id] == 8 && !network.is_constant(owner))
      histograms.try_emplace(owner, calibration.seen[owner].range);
  }
  for (const auto& [id, histogram] : histograms) probed.push_back(id);
  for (int i = 0; i < std::ssize(network.steps); ++i) {
    const Step& step = network.steps[i];
    if (step.layer && placement.is_quantized(i) &&
        weight_bits(placement.step_bits[i], job.constraints) <= 8 &&
        MomentCollector::suits(network.node(step), *step.layer)) {
      collectors.try_emplace(i, network.node(step), *step.layer, job.batches());
      if (std::ranges::count(probed, step.operands[0]) == 0) probed.push_back(step.operands[0]);
    }
  }
  if (probed.empty()) return {};

  auto engine = job.probe(network.current(), probed);
  job.for_batches("Studying activations", job.batches(), [&](const Job::Batch& batch) {
    const Tensors tensors = engine->run(batch.inputs);
    job.pool.run(std::ssize(histograms), [&](Index i, int) {
      if (tensors[i].has_value()) histograms.at(probed[i]).add(tensors[i].values<float>());
    });
    for (auto& [step, collector] : collectors) {
      const auto input = std::ranges::find(probed, network.steps[step].operands[0]);
      collector.add(tensors[input - probed.begin()], job.pool);
    }
  });
  engine.reset();

  Index done = 0;
  for (auto& [step, collector] : collectors) {
    check_interrupt();
    calibration.parameters.weights[step] = round_with_feedback(
        *network.steps[step].layer, weight_bits(placement.step_bits[step], job.constraints),
        job.constraints, std::move(collector).finish(job.pool), job.pool);
    job.progress.update("Rounding weights", ++done, std::ssize(collectors));
  }
  return histograms;
}

void add_headroom(Calibration& calibration) {
  for (Range& range : calibration.parameters.wide)
    range = {range.min * wide_headroom, range.max * wide_headroom};
}

}  // namespace

Calibration::Calibration(Network network, Observations seen)
    : network(std::move(network)), seen(std::move(seen)) {
  parameters.narrow = parameters.wide = full_ranges(this->network, this->seen);
  parameters.weights.resize(this->network.steps.size());
  parameters.corrections.resize(this->network.steps.size());
}

Calibration refine(const Job& job, Calibration plain, const Placement& placement, Strings& notes) {
  const Constraints& constraints = job.constraints;
  const auto batches =
      static_cast<Index>(std::clamp(trial_budget / cost_of(plain.network, plain.seen), 12., 256.));
  Judge judge(job, plain.network.current(), batches);
  const auto noise = [&](const Calibration& calibration, const Parameters& parameters) {
    const Recipe recipe{calibration.network, placement, parameters, constraints};
    return judge(write_qdq(recipe).graph, "Comparing candidates").noise();
  };

  Network network = plain.network;
  Observations seen = plain.seen;
  const bool is_narrow = job.settings.bits != Bits::sixteen || constraints.wide_weight_bits <= 8;
  const int chains = is_narrow ? equalize(network, seen, placement, constraints) : 0;
  Calibration tuned(std::move(network), std::move(seen));
  add_headroom(plain);
  add_headroom(tuned);
  const Histograms histograms = study(job, tuned, placement);

  double least = noise(tuned, tuned.parameters);
  const auto accept = [&](Parameters candidate) {
    const double found = noise(tuned, candidate);
    if (found >= least) return false;
    least = found;
    tuned.parameters = std::move(candidate);
    return true;
  };

  // Errors from clipping share their sign, and fall on the values that matter most. How much more
  // they cost than rounding differs from model to model, so the outputs decide.
  const std::vector<RangeUse> uses = find_range_uses(tuned.network, placement);
  for (const double clipping_weight : {256, 32, 6, 1}) {
    if (histograms.empty()) break;
    Parameters candidate = tuned.parameters;
    for (const auto& [id, histogram] : histograms) {
      if (uses[id].is_outer && !uses[id].response) continue;
      candidate.narrow[id] = histogram.best_range(uses[id].response, clipping_weight, constraints);
    }
    accept(std::move(candidate));
  }

  for (int i = 0; i < job.settings.iterations.value_or(1); ++i) {
    Parameters candidate = tuned.parameters;
    candidate.corrections =
        correct_biases(job, tuned.recipe(placement, constraints), 2 * batches, i == 0 ? 1 : 0.5F);
    if (!accept(std::move(candidate))) break;
  }

  if (noise(plain, plain.parameters) < least) {
    notes.emplace_back("Plain minimum and maximum came closest to float, and were kept");
    return plain;
  }
  if (chains > 0) {
    notes.push_back(format(
        "Channels were equalized in {} place{}, so inner ranges differ from the float model's",
        chains, chains == 1 ? "" : "s"));
  }
  return tuned;
}

}  // namespace skerry::quantization
