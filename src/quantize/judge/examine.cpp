#include "quantize/judge/examine.h"

#include <algorithm>
#include <numeric>

#include "core/base/text.h"
#include "quantize/export/qdq.h"

namespace skerry::quantization {
namespace {

/// What comparing the inner tensors may cost, in multiply-adds.
constexpr double budget = 5e10;

struct Comparison {
  Powers powers;
  Index values = 0;
  Index clipped = 0;
};

/// Indexed by value.
std::vector<Comparison> compare(const Job& job, const Recipe& recipe, const Observations& seen) {
  const Network& network = recipe.network;
  const ValueIds ids = network.tensors();
  QdqGraph qdq = write_qdq(recipe);
  ValueIds rounded;
  for (const ValueId id : ids) rounded.push_back(qdq.rounded[id]);
  const auto float_engine = job.probe(network.current(), ids);
  const auto engine = job.probe(std::move(qdq.graph), rounded);

  std::vector<Comparison> comparisons(seen.size());
  const auto batches = static_cast<Index>(std::clamp(budget / cost_of(network, seen), 8.0, 256.0));
  job.for_batches("Comparing layers", job.all(batches), [&](const Job::Batch& batch) {
    const Tensors expected = float_engine->run(batch.inputs);
    const Tensors actual = engine->run(batch.inputs);
    job.pool.run(std::ssize(ids), [&](Index i, int) {
      Comparison& comparison = comparisons[ids[i]];
      comparison.powers.add(expected[i], actual[i]);
      const int bits = recipe.placement.bits[ids[i]];
      if (!is_integer_width(bits) || !expected[i].has_value()) return;
      const Grid grid = recipe.grid(ids[i], bits);
      const float low = grid.span().min - grid.scale / 2;
      const float high = grid.span().max + grid.scale / 2;
      comparison.values += expected[i].size();
      comparison.clipped += std::ranges::count_if(expected[i].values<float>(),
                                                  [&](float x) { return x < low || x > high; });
    });
  });
  return comparisons;
}

LayerFinding finding_of(const Recipe& recipe, int i, const Seen& seen, const Comparison& compared) {
  const Step& step = recipe.network.steps[i];
  const Placement& placement = recipe.placement;
  Range seen_range = seen.count > 0 ? seen.range : Range{0, 0};
  seen_range.include(seen.held_out);
  const int bits = placement.bits[step.results[0]];
  const Range span =
      is_integer_width(bits) ? recipe.grid(step.results[0], bits).span() : seen_range;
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
      .snr_db = to_snr_db(compared.powers.ratio()),
  };
  if (step.layer && placement.has_integer_weights(i)) {
    finding.weight_bits = placement.weight_bits[i];
    Powers powers;
    powers.add(step.layer->weights, dequantize(*step.layer, recipe.weights(i)));
    finding.weight_snr_db = to_snr_db(powers.ratio());
  }
  return finding;
}

void count_shares(const Recipe& recipe, const Observations& seen, Findings& findings) {
  const Network& network = recipe.network;
  const Placement& placement = recipe.placement;
  double all = 0;
  double narrow = 0;
  for (int i = 0; i < std::ssize(network.steps); ++i) {
    const double count = multiply_adds(network, seen, network.steps[i]);
    all += count;
    if (placement.is_narrow(i)) narrow += count;
  }
  findings.mac_share_8bit = narrow / std::max(all, 1.0);
  const ValueIds ids = network.tensors();
  findings.activation_share_8bit =
      std::ranges::count_if(ids, [&](ValueId id) { return placement.bits[id] == 8; }) /
      std::max<double>(ids.size(), 1);
}

/// Says so if operators that do much of the work have no integer form.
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

Findings examine(const Job& job, const Recipe& recipe, const Observations& seen,
                 const Errors& errors, const std::vector<double>& own_damages) {
  const Network& network = recipe.network;
  const std::vector<Comparison> comparisons = compare(job, recipe, seen);
  const double total = std::accumulate(own_damages.begin(), own_damages.end(), 0.0);
  Findings findings{.check = errors.worst,
                    .samples = job.samples.source.size(),
                    .are_few = job.has_few_samples()};
  for (const Index batch : job.held_out())
    findings.held_out += std::min(job.batch_size(), findings.samples - batch * job.batch_size());
  for (int i = 0; i < std::ssize(network.steps); ++i) {
    const Step& step = network.steps[i];
    if (step.results.empty()) continue;
    const ValueId id = step.results[0];
    findings.layers.push_back(finding_of(recipe, i, seen[id], comparisons[id]));
    if (total > 0) findings.layers.back().error_share = own_damages[i] / total;
  }
  for (std::size_t i = 0; i < errors.outputs.size(); ++i) {
    const Value& output = network.graph.values[network.graph.outputs[i]];
    if (output.type.dtype == DType::f32)
      findings.outputs.push_back({output.name, to_snr_db(errors.outputs[i].ratio())});
  }
  count_shares(recipe, seen, findings);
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
