#include "quantize/refine/refine.h"

#include <algorithm>
#include <cmath>

#include "core/base/interrupt.h"
#include "quantize/calibrate/moments.h"
#include "quantize/refine/bias.h"
#include "quantize/refine/equalize.h"

namespace skerry::quantization {
namespace {

/// What trying one candidate may cost, in multiply-adds: about two seconds of one core.
constexpr double trial_budget = 8e10;

using Histograms = std::map<ValueId, Histogram>;

/// Runs the samples once more. Gives the histograms of the 8-bit ranges, and rounds the weights.
Histograms study(const Job& job, Calibration& calibration, const Placement& placement,
                 const std::vector<RangeUse>& uses) {
  const Network& network = calibration.network;
  const Ints batches = job.calibrating();
  Histograms histograms;
  std::map<int, MomentCollector> collectors;
  ValueIds probed;
  for (const ValueId id : network.tensors()) {
    const ValueId owner = placement.owner[id];
    if (placement.bits[id] == 8 && !network.is_constant(owner))
      histograms.try_emplace(owner, calibration.seen[owner].range);
  }
  for (const auto& [id, histogram] : histograms) probed.push_back(id);
  const auto position = [&](ValueId id) { return std::ranges::find(probed, id) - probed.begin(); };
  const auto probe = [&](ValueId id) {
    if (id != no_value && position(id) == std::ssize(probed)) probed.push_back(id);
  };
  for (const auto& [id, histogram] : histograms) probe(uses[id].addend);
  for (int i = 0; i < std::ssize(network.steps); ++i) {
    const Step& step = network.steps[i];
    if (step.layer && placement.is_quantized(i) && placement.weight_bits[i] <= 8 &&
        MomentCollector::suits(network.node(step), *step.layer)) {
      collectors.try_emplace(i, network.node(step), *step.layer, std::ssize(batches));
      probe(step.operands[0]);
    }
  }
  if (probed.empty()) return {};

  auto engine = job.probe(network.current(), probed);
  job.for_batches("Studying activations", batches, [&](const Job::Batch& batch) {
    const Tensors tensors = engine->run(batch.inputs);
    job.pool.run(std::ssize(histograms), [&](Index i, int) {
      Histogram& histogram = histograms.at(probed[i]);
      const ValueId addend = uses[probed[i]].addend;
      if (addend != no_value && tensors[position(addend)].shape() == tensors[i].shape()) {
        histogram.add(tensors[i].values<float>(), tensors[position(addend)].values<float>());
      } else if (tensors[i].has_value()) {
        histogram.add(tensors[i].values<float>());
      }
    });
    for (auto& [step, collector] : collectors)
      collector.add(tensors[position(network.steps[step].operands[0])], job.pool);
  });
  engine.reset();

  Index done = 0;
  for (auto& [step, collector] : collectors) {
    check_interrupt();
    calibration.parameters.weights[step] =
        round_with_feedback(*network.steps[step].layer, placement.weight_bits[step],
                            job.constraints, std::move(collector).finish(job.pool), job.pool);
    job.progress.update("Rounding weights", ++done, std::ssize(collectors));
  }
  return histograms;
}

/// Those that are watched, but in place of a Softmax's its input. The error of probabilities comes
/// from the few samples that are close calls, and would choose among candidates by chance.
ValueIds judged_values(const Network& network, const Observations& seen) {
  ValueIds ids;
  for (const Watched& watched : watched_values(network, seen)) {
    const Step& step = network.steps[network.producer[watched.id]];
    ids.push_back(step.is(Op::Softmax) ? network.node(step).input(0) : watched.id);
  }
  return ids;
}

/// `end`, moved toward 0 for as long as 16 bits could not tell that from `f`'s result.
float start_of_flat(const Response& f, float end) {
  const double last = f(end);
  while (std::abs(end) > 1 && std::abs(f(0.9 * end) - last) < 0x1p-18) end *= 0.9F;
  return end;
}

Calibration equalized(const Job& job, Calibration plain, const Placement& placement) {
  const int chains = equalize(plain.network, plain.seen, placement, job.constraints);
  Calibration calibration(std::move(plain.network), std::move(plain.seen));
  calibration.add_headroom();
  if (chains > 0) {
    calibration.notes.push_back(format(
        "Channels were equalized in {} place{}, so inner ranges differ from the float model's",
        chains, chains == 1 ? "" : "s"));
  }
  return calibration;
}

}  // namespace

Index trial_batches(const Calibration& calibration) {
  return static_cast<Index>(
      std::clamp(trial_budget / cost_of(calibration.network, calibration.seen), 12., 256.));
}

Refinement::Refinement(const Job& job, Calibration plain, const Placement& placement)
    : job_(job),
      studied_(equalized(job, std::move(plain), placement)),
      uses_(find_range_uses(studied_.network, placement, studied_.seen)),
      histograms_(study(job, studied_, placement, uses_)) {
  for (std::size_t id = 0; id < uses_.size(); ++id) {
    Range& wide = studied_.parameters.wide[id];
    if (const Response& f = uses_[id].response)
      wide = {start_of_flat(f, wide.min), start_of_flat(f, wide.max)};
  }
}

Parameters Refinement::clipped(Parameters parameters, double clipping_weight) const {
  for (const auto& [id, histogram] : histograms_) {
    if (uses_[id].is_outer && !uses_[id].response) continue;
    const double weight = uses_[id].is_pooled ? 64 * clipping_weight : clipping_weight;
    parameters.narrow[id] = histogram.best_range(uses_[id].response, weight, job_.constraints);
  }
  return parameters;
}

Calibration Refinement::untuned() const {
  Calibration calibration = studied_;
  calibration.parameters = clipped(studied_.parameters, 8);
  return calibration;
}

double Refinement::tune(Calibration& calibration, const Placement& placement,
                        FunctionRef<double(const Recipe&)> error) const {
  const Constraints& constraints = job_.constraints;
  double least = error(calibration.recipe(placement, constraints));
  const auto accept = [&](Parameters candidate) {
    const double found = error({calibration.network, placement, candidate, constraints});
    if (found >= least) return false;
    least = found;
    calibration.parameters = std::move(candidate);
    return true;
  };

  // Errors from clipping share their sign, and fall on the values that matter most. How much more
  // they cost than rounding differs from model to model, so the outputs decide.
  for (const double clipping_weight : {64, 8, 2}) {
    if (!histograms_.empty()) accept(clipped(calibration.parameters, clipping_weight));
  }

  for (int i = 0; i < job_.settings.iterations.value_or(1); ++i) {
    Parameters candidate = calibration.parameters;
    candidate.corrections = correct_biases(job_, calibration.recipe(placement, constraints),
                                           2 * trial_batches(calibration), i);
    if (!accept(std::move(candidate))) break;
  }
  return least;
}

Calibration Refinement::best(const Calibration& plain, const Placement& placement) const {
  Judge judge(job_, plain.network, judged_values(plain.network, plain.seen), nullptr,
              job_.calibrating(trial_batches(plain)));
  const auto noise = [&](const Recipe& recipe) {
    return judge(recipe, "Comparing candidates").noise();
  };
  Calibration tuned = studied_;
  const double least = tune(tuned, placement, noise);

  // Headroom costs 6 dB on these samples, and is worth that only where the noise is slight anyway.
  constexpr double slight_noise = 1e-6;
  Calibration other = plain;
  if (least < slight_noise) other.add_headroom();
  if (noise(other.recipe(placement, job_.constraints)) >= least) return tuned;
  other.notes.emplace_back("Plain minimum and maximum came closest to float, and were kept");
  return other;
}

}  // namespace skerry::quantization
