#include "quantize/refine/refine.h"

#include <algorithm>
#include <cmath>

#include "core/passes/quantized/match_layer.h"

namespace skerry::quantization {
namespace {

/// 16 bits have precision to spare, and their error would mostly come from clipping new samples.
constexpr float wide_headroom = 2;

/// Bounds on the step's results that hold for any input.
Range reach_of(const Network& network, const Step& step) {
  const Range reach = {std::numeric_limits<float>::lowest(), std::numeric_limits<float>::max()};
  if (step.nodes.empty() || step.results.empty()) return reach;
  const Node& last = network.graph.nodes[step.nodes.back()];
  if (last.op.is_any_of({Op::Sigmoid, Op::HardSigmoid, Op::Softmax})) return {0, 1};

  if (last.op == Op::Tanh) return {-1, 1};
  const passes::Clamp clamp = passes::match_clamp(network.graph, last).value_or(passes::Clamp());
  return {std::max(clamp.low, reach.min), std::min(clamp.high, reach.max)};
}

}  // namespace

Calibration::Calibration(Network observed) : network(std::move(observed)) {
  for (const TensorStats& tensor : network.stats) table.ranges8.push_back(tensor.range.with_zero());
  for (const Step& step : network.steps) {
    // Another sample may well be classified with more confidence than any of these.
    if (step.is(Op::Softmax) && !step.results.empty() && network.is_output(step.results[0]))
      table.ranges8[step.results[0]] = {0, 1};
  }
  table.ranges16 = table.ranges8;
  table.weights.resize(network.steps.size());
  table.corrections.resize(network.steps.size());
}

void Calibration::add_headroom() {
  for (Range& range : table.ranges16)
    range = {range.min * wide_headroom, range.max * wide_headroom};
}

bool Calibration::cover_held_out() {
  constexpr Index many_values = 50'000;
  bool changed = false;
  for (const ValueId id : network.tensors()) {
    const TensorStats& tensor = network.stats[id];
    if (tensor.count >= many_values || !std::isfinite(tensor.held_out.width())) continue;
    for (Range* range : {&table.ranges8[id], &table.ranges16[id]}) {
      const float width = range->width();
      if (range->min <= tensor.range.min) range->min = std::min(range->min, tensor.held_out.min);
      if (range->max >= tensor.range.max) range->max = std::max(range->max, tensor.held_out.max);
      changed = changed || range->width() != width;
    }
  }
  return changed;
}

void Calibration::add_margins(Index fewer_than) {
  for (const Step& step : network.steps) {
    const Range reach = reach_of(network, step);
    const auto widen = [&](Range& range, float margin) {
      range.include(
          {std::max(range.min * margin, reach.min), std::min(range.max * margin, reach.max)});
    };
    for (const ValueId id : step.results) {
      if (network.stats[id].count < with_margins_ || network.stats[id].count >= fewer_than)
        continue;
      // A new value lies outside n earlier ones with a chance of about 2 / n, and a few may all be
      // small.
      const auto count = static_cast<float>(std::max<Index>(network.stats[id].count, 1));
      widen(table.ranges8[id], std::min(1 + std::max(5 / std::sqrt(count), 24 / count), 8.0F));
      widen(table.ranges16[id], 1 + 32 / count);

      // So few values may also all have had the same sign by chance.
      for (Range* range : {&table.ranges8[id], &table.ranges16[id]}) {
        const float size = count < least_values_for_range ? std::max(-range->min, range->max) : 0;
        range->include({std::max(-size, reach.min), std::min(size, reach.max)});
      }
    }
  }
  with_margins_ = std::max(with_margins_, fewer_than);
}

}  // namespace skerry::quantization
