#include "quantize/refine/refine.h"

#include <algorithm>
#include <cmath>

#include "core/base/interrupt.h"
#include "core/ops/math/elementwise.h"
#include "quantize/calibrate/weights.h"
#include "quantize/refine/equalize.h"

namespace skerry::quantization {
namespace {

/// What trying one candidate may cost, in multiply-adds: about two seconds of one core.
constexpr double trial_budget = 8e10;

/// Runs the samples once more. Gives the histograms of the 8-bit ranges, and rounds the weights.
std::map<ValueId, Histogram> collect_histograms_and_round(const Job& job, Calibration& calibration,
                                                          const Placement& placement,
                                                          const std::vector<RangeUse>& uses) {
  const Network& network = calibration.network;
  const Ints batches = job.calibrating();
  std::map<ValueId, Histogram> histograms;
  std::map<int, HessianCollector> collectors;
  ValueIds probed;
  for (const ValueId id : network.tensors()) {
    const ValueId owner = placement.owner[id];
    if (placement.bits[id] == 8 && !network.is_constant(owner))
      histograms.try_emplace(owner, network.stats[owner].range);
  }
  for (const auto& [id, histogram] : histograms) probed.push_back(id);
  const auto position = [&](ValueId id) { return std::ranges::find(probed, id) - probed.begin(); };
  const auto request = [&](ValueId id) {
    if (id != no_value && position(id) == std::ssize(probed)) probed.push_back(id);
  };
  for (const auto& [id, histogram] : histograms) request(uses[id].addend);
  for (int i = 0; i < std::ssize(network.steps); ++i) {
    const Step& step = network.steps[i];
    if (step.layer && placement.is_quantized(i) && placement.weight_bits[i] <= 8 &&
        HessianCollector::suits(network.node(step), *step.layer)) {
      collectors.try_emplace(i, network.node(step), *step.layer, std::ssize(batches));
      request(step.operands[0]);
    }
  }
  if (probed.empty()) return {};

  auto engine = job.float_engine_for(network.current(), probed);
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
    calibration.table.weights[step] =
        round_by_gptq(*network.steps[step].layer, placement.weight_bits[step], job.constraints,
                      std::move(collector).finish(job.pool), job.pool);
    job.progress.update("Rounding weights", ++done, std::ssize(collectors));
  }
  return histograms;
}

/// `end`, moved toward 0 for as long as `f` changes by less than 16 bits can show.
float start_of_flat(const ActivationFunction& f, float end) {
  const double last = f(end);
  while (std::abs(end) > 1 && std::abs(f(0.9 * end) - last) < 0x1p-18) end *= 0.9F;
  return end;
}

Calibration equalized(const Job& job, Network network, const Placement& placement) {
  const int groups = equalize(network, placement, job.constraints);
  Calibration calibration(std::move(network));
  calibration.add_headroom();
  if (groups > 0) {
    calibration.notes.push_back(format(
        "Channels were equalized in {} place{}, so inner ranges differ from the float model's",
        groups, groups == 1 ? "" : "s"));
  }
  return calibration;
}

/// The node's function, if it is an activation that is flat somewhere.
ActivationFunction activation_function_of(const Node& node) {
  if (!node.op.is_any_of(
          {Op::Gelu, Op::HardSigmoid, Op::HardSwish, Op::Relu, Op::Sigmoid, Op::Swish, Op::Tanh}))
    return {};
  // Both forms of GELU are flat in the same places.
  const Activation f =
      node.op == Op::Gelu ? Activation{Activation::Kind::gelu} : ops::Activate(node).f;
  return [f](double x) { return apply(f, x); };
}

/// The one function that `readers` compute: f(x), or x f(x) as in a spelled-out SiLU.
ActivationFunction activation_function_of(const Network& network, const std::vector<int>& readers) {
  if (readers.empty() || readers.size() > 2) return {};
  const Step& first = network.steps[readers[0]];
  ActivationFunction f = activation_function_of(network.node(first));
  if (readers.size() == 1 || !f || first.results.empty()) return f;
  const Node& second = network.node(network.steps[readers[1]]);
  const ValueIds factors = {network.node(first).input(0), first.results[0]};
  if (second.op != Op::Mul || !std::ranges::is_permutation(second.inputs, factors) ||
      network.sole_reader(factors[1]) == nullptr) {
    return {};
  }
  return [f](double x) { return x * f(x); };
}

/// For each value that owns a range.
std::vector<RangeUse> find_range_uses(const Network& network, const Placement& placement) {
  std::vector<RangeUse> uses(placement.owner.size());
  std::vector<std::vector<int>> readers(uses.size());
  std::vector<bool> leaves(uses.size());
  for (const ValueId id : network.tensors()) {
    const ValueId owner = placement.owner[id];
    if (network.is_output(id)) leaves[owner] = true;
    if (leaves[owner] || network.graph.values[id].role == Role::input) uses[owner].is_outer = true;
    for (const int i : network.readers[id]) {
      const Step& step = network.steps[i];
      const bool passes_on = !step.results.empty() && placement.owner[step.results[0]] == owner;
      if (step.first_op.is_any_of({Op::GlobalAveragePool, Op::GlobalLpPool, Op::GlobalMaxPool}) ||
          step.is(Op::ReduceMean) || step.is(Op::ReduceMax))
        uses[owner].is_pooled = true;
      if (!passes_on && !step.is(Op::Shape)) readers[owner].push_back(i);
    }
  }
  for (std::size_t id = 0; id < uses.size(); ++id) {
    if (leaves[id]) continue;
    uses[id].activation = activation_function_of(network, readers[id]);
    const Step* reader = network.sole_reader(static_cast<ValueId>(id));
    if (reader == nullptr || !reader->is(Op::Add, Op::Relu) || reader->operands.empty()) continue;
    const ValueId other = reader->operands[reader->operands[0] == static_cast<ValueId>(id) ? 1 : 0];
    if (!network.is_constant(other) && network.stats[other].range.min >= 0) uses[id].addend = other;
  }
  return uses;
}

}  // namespace

Index trial_batches(const Calibration& calibration) {
  return static_cast<Index>(std::clamp(trial_budget / cost_of(calibration.network), 12., 256.));
}

Refinement::Refinement(const Job& job, Network network, const Placement& placement)
    : job_(job),
      prepared_(equalized(job, std::move(network), placement)),
      uses_(find_range_uses(prepared_.network, placement)),
      histograms_(collect_histograms_and_round(job, prepared_, placement, uses_)) {
  for (std::size_t id = 0; id < uses_.size(); ++id) {
    Range& wide = prepared_.table.ranges16[id];
    if (const ActivationFunction& f = uses_[id].activation)
      wide = {start_of_flat(f, wide.min), start_of_flat(f, wide.max)};
  }
}

CalibrationTable Refinement::clipped(CalibrationTable table, double clipping_weight) const {
  for (const auto& [id, histogram] : histograms_) {
    if (uses_[id].is_outer && !uses_[id].activation) continue;
    const double weight = uses_[id].is_pooled ? 64 * clipping_weight : clipping_weight;
    table.ranges8[id] = histogram.best_range(uses_[id].activation, weight, job_.constraints);
  }
  return table;
}

Calibration Refinement::untuned() const {
  Calibration calibration = prepared_;
  calibration.table = clipped(prepared_.table, 8);
  return calibration;
}

Calibration Refinement::best(const Calibration& plain, const Placement& placement) const {
  Evaluator evaluator(job_, plain.network, compared_values(plain.network), nullptr,
                      job_.calibrating(trial_batches(plain)));
  const auto noise = [&](const Network& network, const CalibrationTable& table) {
    return evaluator({network, placement, table, job_.constraints}, "Comparing candidates").noise();
  };
  Calibration tuned = prepared_;
  double least = noise(tuned.network, tuned.table);
  const auto accept = [&](CalibrationTable candidate) {
    const double found = noise(tuned.network, candidate);
    if (found >= least) return false;
    least = found;
    tuned.table = std::move(candidate);
    return true;
  };

  // Errors from clipping share their sign, and fall on the values that matter most. How much more
  // they cost than rounding differs from model to model, so the outputs decide.
  for (const double clipping_weight : {64, 8, 2}) {
    if (!histograms_.empty()) accept(clipped(tuned.table, clipping_weight));
  }

  for (int i = 0; i < job_.settings.iterations.value_or(1); ++i) {
    CalibrationTable candidate = tuned.table;
    candidate.corrections = correct_biases(job_, tuned.recipe(placement, job_.constraints),
                                           2 * trial_batches(tuned), i);
    if (!accept(std::move(candidate))) break;
  }

  // Headroom costs 6 dB on these samples, which is acceptable only if the noise is slight.
  constexpr double slight_noise = 1e-6;
  Calibration other = plain;
  if (least < slight_noise) other.add_headroom();
  if (noise(other.network, other.table) >= least) return tuned;
  other.notes.emplace_back("Plain minimum and maximum came closest to float, and were kept");
  return other;
}

}  // namespace skerry::quantization
