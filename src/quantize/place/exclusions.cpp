#include "quantize/place/exclusions.h"

#include <algorithm>
#include <set>

#include "quantize/model/dataflow.h"

namespace skerry::quantization {
namespace {

/// Attention masks add this, or less, to what a Softmax is to ignore.
constexpr float mask_value = -1e4F;

/// Past this, the product of two scales could overflow.
constexpr float largest_width = 1e18F;

/// A part of an output that is this much narrower than another would get under 16 of 256 levels.
constexpr float widest_ratio = 16;

Range range_of(const Network& network, ValueId id) {
  if (!network.is_constant(id)) return network.stats[id].range;
  const Tensor& data = network.graph.values[id].data;
  return data.dtype() == DType::f32 ? quantization::range_of(data.values<float>()) : Range();
}

/// The input, if there is one, whose rounding could take it to where the step's function is
/// infinite or undefined.
ValueId input_near_pole(const Network& network, const Step& step) {
  if (step.nodes.empty() || step.results.empty()) return no_value;
  const Node& node = network.node(step);
  const bool has_pole = node.op == Op::Div || node.op == Op::Log || node.op == Op::Reciprocal ||
                        (node.op == Op::Pow && range_of(network, node.input(1)).min < 0);
  if (!has_pole && node.op != Op::Tan) return no_value;
  const ValueId id = node.input(node.op == Op::Div ? 1 : 0);
  const Range range = range_of(network, id);
  const float reach = std::max(-range.min, range.max);
  const bool nears_zero = std::max(range.min, -range.max) * widest_ratio <= reach;
  return (has_pole ? nears_zero : reach > 1.5F) ? id : no_value;
}

/// Excludes the chain of steps that computes `id` from one tensor, such as the Add of an epsilon
/// and a Sqrt, since their constants keep it away from a pole. The chain ends at a layer, which is
/// excluded too unless such a guard follows it.
void exclude_pole_guards(const Network& network, ValueId id, Exclusions& exclusions) {
  for (bool is_guarded = false; network.source(id) >= 0;) {
    const int i = network.producer[id];
    const Step& step = network.steps[i];
    if (multiplies(network, step) && is_guarded) return;
    if (exclusions.reasons[i].empty() && step.kind != Kind::floating)
      exclusions.reasons[i] = "rounding its result could make a later one infinite";
    if (step.nodes.empty() || multiplies(network, step)) return;
    const Node& node = network.node(step);
    std::set<ValueId> computed;
    for (const ValueId input : node.inputs) {
      if (network.source(input) >= 0 && network.is_float(input)) computed.insert(input);
    }
    is_guarded = is_guarded || node.op == Op::Add || node.op == Op::Max || node.op == Op::Clip;
    id = computed.size() == 1 ? *computed.begin() : no_value;
  }
}

/// For each value: whether it may hold a mask. The samples need not have shown that.
std::vector<bool> find_masks(const Network& network) {
  std::vector<bool> masked(network.graph.values.size());
  const auto looks_masked = [&](ValueId id) {
    const Range range = range_of(network, id);
    return range.min <= mask_value && range.max < -range.min / 100;
  };
  const auto is_masked = [&](ValueId id) { return id != no_value && masked[id]; };
  const auto is_mask = [&](ValueId id) {
    return id != no_value && network.is_constant(id) && looks_masked(id);
  };
  for (const Step& step : network.steps) {
    if (step.kind == Kind::input) {
      masked[step.results[0]] = looks_masked(step.results[0]);
      continue;
    }
    const Node& node = network.node(step);
    const bool combines =
        node.op.is_any_of({Op::Add, Op::Sub, Op::Mul, Op::Where, Op::Cast, Op::Trilu});
    const bool passes_on =
        (combines && std::ranges::any_of(node.inputs, is_mask)) ||
        ((combines || step.only_moves()) && std::ranges::any_of(node.inputs, is_masked));
    for (const ValueId id : step.results) masked[id] = passes_on;
  }
  return masked;
}

/// Excludes each Concat after the last layer whose parts have very different ranges, and all that
/// follows it.
void exclude_uneven_joins(const Network& network, Exclusions& exclusions) {
  const int count = static_cast<int>(network.steps.size());
  const std::vector<bool> before_layer = find_steps_before_layers(network);
  std::vector<bool> in_tail(count);
  for (int i = 0; i < count; ++i) {
    const Step& step = network.steps[i];
    if (step.kind == Kind::joins && !before_layer[i] && !in_tail[i] &&
        exclusions.reasons[i].empty()) {
      Range widths;
      for (const ValueId id : step.operands) {
        const float width = range_of(network, id).width();
        if (width > 0 && !network.is_constant(id)) widths.include({width, width});
      }
      in_tail[i] = widths.max > widest_ratio * widths.min;
      if (in_tail[i]) {
        exclusions.notes.push_back(
            format("'{}' joins parts that span {:.3g} and {:.3g}. One scale would erase the "
                   "smaller, so it and what follows it stay in float",
                   step.name, widths.max, widths.min));
      }
    }
    if (!in_tail[i]) continue;
    exclusions.reasons[i] = "it holds parts of very different ranges";
    for (const ValueId id : step.results) {
      for (const int reader : network.readers[id]) in_tail[reader] = true;
    }
  }
}

}  // namespace

Exclusions find_exclusions(const Network& network, const Constraints& constraints) {
  const std::vector<bool> is_data =
      find_data_values(network, {.from_pixels = constraints.quantizes_pixels});
  const std::vector<bool> masked = find_masks(network);
  Exclusions exclusions{.lacks_range = std::vector<bool>(network.steps.size())};
  for (const Step& step : network.steps) {
    std::string& reason = exclusions.reasons.emplace_back();
    ValueIds touched = step.operands;
    touched.insert(touched.end(), step.results.begin(), step.results.end());
    if (step.layer) touched.push_back(network.node(step).input(1));
    for (const ValueId id : touched) {
      if (range_of(network, id).width() > largest_width) {
        reason = "it meets huge or infinite values";
      } else if (masked[id]) {
        reason = "it meets a mask of huge values";
      } else if (!is_data[id] && !network.is_constant(id) && !multiplies(network, step)) {
        reason = "it computes with sizes, indices or flags";
      }
    }
    const ValueId near_pole = input_near_pole(network, step);
    if (reason.empty() && near_pole != no_value)
      reason = "rounding its input could make its result infinite";
    exclude_pole_guards(network, near_pole, exclusions);
    if (step.layer && quantization::range_of(step.layer->bias).width() > largest_width)
      reason = "it meets huge or infinite values";
  }
  exclude_uneven_joins(network, exclusions);
  if (constraints.unsigned_if_possible) {
    exclusions.needs_sign = find_never_negative(network);
    exclusions.needs_sign.flip();
  }
  return exclusions;
}

void find_unknown_ranges(const Network& network, Exclusions& exclusions) {
  for (const ValueId id : network.tensors()) {
    if (network.stats[id].count < least_values_for_range)
      exclusions.lacks_range[network.producer[id]] = true;
  }
}

void exclude_decisions(const Network& network, Exclusions& exclusions) {
  const std::vector<bool> decides = find_decisions(network);
  for (std::size_t i = 0; i < decides.size(); ++i) {
    if (decides[i] && exclusions.reasons[i].empty()) exclusions.reasons[i] = "it follows a choice";
  }
}

}  // namespace skerry::quantization
