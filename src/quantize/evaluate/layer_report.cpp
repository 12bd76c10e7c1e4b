#include "quantize/evaluate/evaluator.h"

#include <algorithm>
#include <numeric>

#include "core/base/mapped.h"
#include "core/base/text.h"
#include "quantize/export/qdq.h"

namespace skerry::quantization {
namespace {

/// The multiply-adds that comparing the inner tensors may take.
constexpr double budget = 5e10;

struct Comparison {
  SignalAndNoise snr;
  Index values = 0;
  Index clipped = 0;
};

/// Indexed by value.
std::vector<Comparison> compare(const Job& job, const Recipe& recipe) {
  const Network& network = recipe.network;
  const ValueIds ids = network.tensors();
  QdqGraph qdq = write_qdq(recipe);
  const ValueIds rounded = mapped(ids, [&](ValueId id) { return qdq.rounded[id]; });
  const auto float_engine = job.float_engine_for(network.current(), ids);
  const auto engine = job.engine_for(std::move(qdq.graph), rounded);

  std::vector<Comparison> comparisons(network.stats.size());
  const auto batches = static_cast<Index>(std::clamp(budget / cost_of(network), 8.0, 256.0));
  job.for_batches("Comparing layers", job.all(batches), [&](const Job::Batch& batch) {
    const Tensors expected = float_engine->run(batch.inputs);
    const Tensors actual = engine->run(batch.inputs);
    job.pool.run(std::ssize(ids), [&](Index i, int) {
      Comparison& comparison = comparisons[ids[i]];
      comparison.snr.add(expected[i], actual[i]);
      const int bits = recipe.placement.bits[ids[i]];
      if (!is_integer_width(bits) || !expected[i].has_value()) return;
      const QuantParams quant = recipe.params(ids[i], bits);
      const float low = range_of(quant).min - quant.scale() / 2;
      const float high = range_of(quant).max + quant.scale() / 2;
      comparison.values += expected[i].size();
      comparison.clipped += std::ranges::count_if(expected[i].values<float>(),
                                                  [&](float x) { return x < low || x > high; });
    });
  });
  return comparisons;
}

LayerFinding finding_of(const Recipe& recipe, int i, const Comparison& compared) {
  const Step& step = recipe.network.steps[i];
  const Placement& placement = recipe.placement;
  const TensorStats& stats = recipe.network.stats[step.results[0]];
  Range seen_range = stats.count > 0 ? stats.range : Range{0, 0};
  seen_range.include(stats.held_out);
  const int bits = placement.bits[step.results[0]];
  const Range span =
      is_integer_width(bits) ? range_of(recipe.params(step.results[0], bits)) : seen_range;
  LayerFinding finding{
      .name = step.name,
      .op = step.op,
      .bits = is_integer_width(placement.step_bits[i]) ? placement.step_bits[i] : float_bits,
      .reason = placement.reasons[i],
      .seen_min = seen_range.min,
      .seen_max = seen_range.max,
      .min = span.min,
      .max = span.max,
      .clipped = static_cast<double>(compared.clipped) / std::max<double>(compared.values, 1),
      .snr_db = to_snr_db(compared.snr.ratio()),
  };
  if (step.layer && placement.has_integer_weights(i)) {
    finding.weight_bits = placement.weight_bits[i];
    SignalAndNoise snr;
    snr.add(step.layer->weights, dequantize(*step.layer, recipe.weights(i)));
    finding.weight_snr_db = to_snr_db(snr.ratio());
  }
  return finding;
}

void count_shares(const Recipe& recipe, Findings& findings) {
  const Network& network = recipe.network;
  const Placement& placement = recipe.placement;
  double all = 0;
  double narrow = 0;
  for (int i = 0; i < std::ssize(network.steps); ++i) {
    const double count = multiply_adds(network, network.steps[i]);
    all += count;
    if (placement.is_narrow(i)) narrow += count;
  }
  findings.mac_share_8bit = narrow / std::max(all, 1.0);
  const ValueIds ids = network.tensors();
  findings.activation_share_8bit =
      std::ranges::count_if(ids, [&](ValueId id) { return placement.bits[id] == 8; }) /
      std::max<double>(ids.size(), 1);
}

/// Adds a note if operators that do much of the work have no integer form.
void note_heavy_floats(const Network& network, Strings& notes) {
  Strings found;
  for (const OpType op :
       {Op::LSTM, Op::GRU, Op::RNN, Op::If, Op::Loop, Op::Scan, Op::Attention, Op::Einsum}) {
    if (std::ranges::count(network.graph.nodes, op, &Node::op) > 0) found.push_back(op.text());
  }
  if (!found.empty())
    notes.push_back(format("These stay in float, with all that is in them: {}", join(found)));
}

}  // namespace

Findings make_findings(const Job& job, const Recipe& recipe, const ModelErrors& errors,
                       const std::vector<double>& sensitivities) {
  const Network& network = recipe.network;
  const std::vector<Comparison> comparisons = compare(job, recipe);
  const double total = std::accumulate(sensitivities.begin(), sensitivities.end(), 0.0);
  Findings findings{.check = errors.worst,
                    .samples = job.samples.source.size(),
                    .are_few = job.has_few_samples()};
  for (const Index batch : job.held_out())
    findings.held_out += std::min(job.batch_size(), findings.samples - batch * job.batch_size());
  for (int i = 0; i < std::ssize(network.steps); ++i) {
    const Step& step = network.steps[i];
    if (step.results.empty()) continue;
    findings.layers.push_back(finding_of(recipe, i, comparisons[step.results[0]]));
    if (total > 0) findings.layers.back().error_share = sensitivities[i] / total;
  }
  for (std::size_t i = 0; i < errors.outputs.size(); ++i) {
    const Value& output = network.graph.values[network.graph.outputs[i]];
    if (output.type.dtype == DType::f32)
      findings.outputs.push_back({output.name, to_snr_db(errors.outputs[i].ratio())});
  }
  count_shares(recipe, findings);
  note_heavy_floats(network, findings.notes);

  const auto fraction = [&](Index count) { return static_cast<double>(count) / errors.classified; };
  if (errors.classified > 0) findings.top1_agreement = fraction(errors.agreed);
  if (!job.samples.truth.empty()) {
    findings.float_accuracy = fraction(errors.float_right);
    findings.quantized_accuracy = fraction(errors.right);
  }
  return findings;
}

}  // namespace skerry::quantization
