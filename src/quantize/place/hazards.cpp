#include "quantize/place/hazards.h"

#include <algorithm>
#include <set>

#include "core/base/dtype.h"
#include "quantize/place/signs.h"
#include "quantize/place/watched.h"

namespace skerry::quantization {
namespace {

/// Attention masks add this, or less, to what a Softmax is to ignore.
constexpr float mask_value = -1e4F;

/// Past this, the product of two scales could overflow.
constexpr float largest_width = 1e18F;

/// A part of an output that is this much narrower than another would get under 16 of 256 levels.
constexpr float widest_ratio = 16;

Range range_of(const Network& network, const Observations& seen, ValueId id) {
  if (!network.is_constant(id)) return seen[id].range;
  const Tensor& data = network.graph.values[id].data;
  return data.dtype() == DType::f32 ? quantization::range_of(data.values<float>()) : Range();
}

/// The input, if there is one, whose rounding could take it to where the step's function is
/// infinite or undefined.
ValueId input_near_pole(const Network& network, const Observations& seen, const Step& step) {
  if (step.nodes.empty() || step.results.empty()) return no_value;
  const Node& node = network.node(step);
  const bool has_pole = node.op == Op::Div || node.op == Op::Log || node.op == Op::Reciprocal ||
                        (node.op == Op::Pow && range_of(network, seen, node.input(1)).min < 0);
  if (!has_pole && node.op != Op::Tan) return no_value;
  const ValueId id = node.input(node.op == Op::Div ? 1 : 0);
  const Range range = range_of(network, seen, id);
  const float reach = std::max(-range.min, range.max);
  const bool nears_zero = std::max(range.min, -range.max) * widest_ratio <= reach;
  return (has_pole ? nears_zero : reach > 1.5F) ? id : no_value;
}

/// Leaves in float what makes `id` from one tensor, such as the Add of an epsilon and a Sqrt, whose
/// constants keep it off a pole. A layer ends that, and is part of it unless such a guard follows.
void protect_guards(const Network& network, ValueId id, Hazards& hazards) {
  for (bool is_guarded = false; id != no_value && network.producer[id] >= 0;) {
    const int i = network.producer[id];
    const Step& step = network.steps[i];
    if (multiplies(network, step) && is_guarded) return;
    if (hazards.reasons[i].empty() && step.kind != Kind::floating)
      hazards.reasons[i] = "rounding its result could make a later one infinite";
    if (step.nodes.empty() || multiplies(network, step)) return;
    const Node& node = network.node(step);
    std::set<ValueId> computed;
    for (const ValueId input : node.inputs) {
      if (input != no_value && network.producer[input] >= 0 && network.is_float(input))
        computed.insert(input);
    }
    is_guarded = is_guarded || node.op == Op::Add || node.op == Op::Max || node.op == Op::Clip;
    id = computed.size() == 1 ? *computed.begin() : no_value;
  }
}

/// Sizes and indices have more bits, and flags have fewer.
bool casts_pixels(const Network& network, const Node& node) {
  if (node.op != Op::Cast) return false;
  const DType from = network.graph.values[node.input(0)].type.dtype;
  return (is_integer(from) || is_float(from)) && bits_of(from) <= 16;
}

/// For each value: whether it comes from a float input or from weights, and so not only from
/// sizes, indices and flags.
std::vector<bool> find_signals(const Network& network, const Constraints& constraints) {
  std::vector<bool> signal(network.graph.values.size());
  for (const Step& step : network.steps) {
    bool is_signal = step.kind == Kind::input || multiplies(network, step);
    if (!is_signal) {
      const Node& node = network.node(step);
      is_signal = node.op == Op::Gather && network.is_constant(node.input(0)) &&
                  network.graph.values[node.input(0)].data.rank() > 1;
      is_signal = is_signal || (constraints.quantizes_pixels && casts_pixels(network, node));
      for (const ValueId id : node.inputs) is_signal = is_signal || (id != no_value && signal[id]);
    }
    for (const ValueId id : step.results) signal[id] = is_signal;
  }
  return signal;
}

/// For each value: whether it may hold a mask. The samples need not have shown that.
std::vector<bool> find_masks(const Network& network, const Observations& seen) {
  std::vector<bool> masked(network.graph.values.size());
  const auto looks_masked = [&](ValueId id) {
    const Range range = range_of(network, seen, id);
    return range.min <= mask_value && range.max < -range.min / 100;
  };
  for (const Step& step : network.steps) {
    bool passes_on = false;
    if (step.kind != Kind::input) {
      const Node& node = network.node(step);
      const bool combines = node.op == Op::Add || node.op == Op::Sub || node.op == Op::Mul ||
                            node.op == Op::Where || node.op == Op::Cast || node.op == Op::Trilu;
      const bool adds_constant =
          combines && std::ranges::any_of(node.inputs, [&](ValueId id) {
            return id != no_value && network.is_constant(id) && looks_masked(id);
          });
      const bool reads_mask = std::ranges::any_of(
          node.inputs, [&](ValueId id) { return id != no_value && masked[id]; });
      passes_on =
          adds_constant ||
          (reads_mask && (combines || step.kind == Kind::moves || step.kind == Kind::joins));
    }
    for (const ValueId id : step.results)
      masked[id] = passes_on || (step.kind == Kind::input && looks_masked(id));
  }
  return masked;
}

/// Leaves in float each Concat of unlike parts that no layer follows, and all that follows it.
void find_unlike_parts(const Network& network, const Observations& seen, Hazards& hazards) {
  const int count = static_cast<int>(network.steps.size());
  const std::vector<bool> before_layer = find_steps_before_layers(network);
  std::vector<bool> in_tail(count);
  for (int i = 0; i < count; ++i) {
    const Step& step = network.steps[i];
    if (step.kind == Kind::joins && !before_layer[i] && !in_tail[i] && hazards.reasons[i].empty()) {
      Range widths;
      for (const ValueId id : step.operands) {
        const float width = range_of(network, seen, id).width();
        if (width > 0 && !network.is_constant(id)) widths.include({width, width});
      }
      in_tail[i] = widths.max > widest_ratio * widths.min;
      if (in_tail[i]) {
        hazards.notes.push_back(
            format("'{}' joins parts that span {:.3g} and {:.3g}. One scale would erase the "
                   "smaller, so it and what follows it stay in float",
                   step.name, widths.max, widths.min));
      }
    }
    if (!in_tail[i]) continue;
    hazards.reasons[i] = "it holds parts of very different ranges";
    for (const ValueId id : step.results) {
      for (const int reader : network.readers[id]) in_tail[reader] = true;
    }
  }
}

}  // namespace

Hazards find_hazards(const Network& network, const Observations& seen,
                     const Constraints& constraints) {
  const std::vector<bool> signal = find_signals(network, constraints);
  const std::vector<bool> masked = find_masks(network, seen);
  Hazards hazards{.lacks_range = std::vector<bool>(network.steps.size())};
  for (const Step& step : network.steps) {
    std::string& reason = hazards.reasons.emplace_back();
    ValueIds touched = step.operands;
    touched.insert(touched.end(), step.results.begin(), step.results.end());
    if (step.layer) touched.push_back(network.node(step).input(1));
    for (const ValueId id : touched) {
      if (range_of(network, seen, id).width() > largest_width) {
        reason = "it meets huge or infinite values";
      } else if (masked[id]) {
        reason = "it meets a mask of huge values";
      } else if (!signal[id] && !network.is_constant(id) && !multiplies(network, step)) {
        reason = "it computes with sizes, indices or flags";
      }
    }
    const ValueId near_pole = input_near_pole(network, seen, step);
    if (reason.empty() && near_pole != no_value)
      reason = "rounding its input could make its result infinite";
    protect_guards(network, near_pole, hazards);
    if (step.layer && quantization::range_of(step.layer->bias).width() > largest_width)
      reason = "it meets huge or infinite values";
  }
  find_unlike_parts(network, seen, hazards);
  if (constraints.unsigned_if_possible) {
    hazards.needs_sign = find_never_negative(network, seen);
    hazards.needs_sign.flip();
  }
  return hazards;
}

void find_scant_ranges(const Network& network, const Observations& seen, Hazards& hazards) {
  for (const ValueId id : network.tensors()) {
    if (seen[id].count < handful) hazards.lacks_range[network.producer[id]] = true;
  }
}

void keep_choices_in_float(const Network& network, Hazards& hazards) {
  const std::vector<bool> chooses = find_choices(network);
  for (std::size_t i = 0; i < chooses.size(); ++i) {
    if (chooses[i] && hazards.reasons[i].empty()) hazards.reasons[i] = "it follows a choice";
  }
}

}  // namespace skerry::quantization
