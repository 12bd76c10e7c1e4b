#include "quantize/refine/calibration.h"

#include <algorithm>
#include <cmath>

namespace skerry::quantization {
namespace {

/// 16 bits have precision to spare, and their error would mostly come from clipping new samples.
constexpr float wide_headroom = 2;

/// For each value, the range that covers all that was seen.
std::vector<Range> full_ranges(const Network& network, const Observations& seen) {
  std::vector<Range> ranges;
  for (const Seen& tensor : seen) ranges.push_back(tensor.range.with_zero());
  for (const Step& step : network.steps) {
    // Another sample may well be classified with more confidence than any of these.
    if (step.is(Op::Softmax) && !step.results.empty() && network.is_output(step.results[0]))
      ranges[step.results[0]] = {0, 1};
  }
  return ranges;
}

/// What the step's results cannot leave, whatever it reads.
Range reach_of(const Network& network, const Step& step) {
  Range reach = {std::numeric_limits<float>::lowest(), std::numeric_limits<float>::max()};
  if (step.nodes.empty() || step.results.empty()) return reach;
  const Node& last = network.graph.nodes[step.nodes.back()];
  if (last.op.name().ends_with("Sigmoid") || last.op == Op::Softmax) return {0, 1};
  if (last.op == Op::Relu) return {0, reach.max};
  if (last.op == Op::Tanh) return {-1, 1};
  const auto narrow_to = [&](ValueId bound, float& end) {
    if (last.op == Op::Clip && bound != no_value && network.is_constant(bound))
      end = range_of(network.graph.values[bound].data.values<float>()).min;
  };
  narrow_to(last.input(1), reach.min);
  narrow_to(last.input(2), reach.max);
  return reach;
}

}  // namespace

Calibration::Calibration(Network network, Observations seen)
    : network(std::move(network)), seen(std::move(seen)) {
  parameters.narrow = parameters.wide = full_ranges(this->network, this->seen);
  parameters.weights.resize(this->network.steps.size());
  parameters.corrections.resize(this->network.steps.size());
}

void Calibration::add_headroom() {
  for (Range& range : parameters.wide)
    range = {range.min * wide_headroom, range.max * wide_headroom};
}

bool Calibration::cover_held_out() {
  constexpr Index many_values = 50'000;
  bool changed = false;
  for (const ValueId id : network.tensors()) {
    const Seen& tensor = seen[id];
    if (tensor.count >= many_values || !std::isfinite(tensor.held_out.width())) continue;
    for (Range* range : {&parameters.narrow[id], &parameters.wide[id]}) {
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
      if (seen[id].count < with_margins_ || seen[id].count >= fewer_than) continue;
      // A new value lies beyond n others with a chance of 2 / n, and a handful may all be small.
      const auto count = static_cast<float>(std::max<Index>(seen[id].count, 1));
      widen(parameters.narrow[id], std::min(1 + std::max(5 / std::sqrt(count), 24 / count), 8.0F));
      widen(parameters.wide[id], 1 + 32 / count);

      // They may all have had one sign, too.
      for (Range* range : {&parameters.narrow[id], &parameters.wide[id]}) {
        const float size = count < handful ? std::max(-range->min, range->max) : 0;
        range->include({std::max(-size, reach.min), std::min(size, reach.max)});
      }
    }
  }
  with_margins_ = std::max(with_margins_, fewer_than);
}

}  // namespace skerry::quantization
