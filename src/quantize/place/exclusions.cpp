#include "quantize/place/exclusions.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/base/convert.h"
#include "core/base/patterns.h"
#include "core/base/text.h"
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
  const Tensor& data = network.data(id);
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
    if (step.multiplies() && is_guarded) return;
    if (exclusions.reasons[i].empty() && step.kind != Kind::floating)
      exclusions.reasons[i] = "rounding its result could make a later one infinite";
    if (step.nodes.empty() || step.multiplies()) return;
    const Node& node = network.node(step);
    std::set<ValueId> computed;
    for (const ValueId input : node.inputs) {
      if (network.source(input) >= 0 && network.is_float(input)) computed.insert(input);
    }
    is_guarded = is_guarded || node.op.is_any_of({Op::Add, Op::Max, Op::Clip});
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

/// The name of the output that is likely the next value of input `position`. It must be marked in
/// `free`, and is unmarked there.
std::optional<std::string> take_next_state(const Network& network, const ModelInfo& info,
                                           std::size_t position, std::vector<bool>& free) {
  const Shape& shape = network.stats[network.graph.inputs[position]].shape;
  Strings fitting;
  for (std::size_t i = 0; i < free.size(); ++i) {
    const TensorStats& output = network.stats[network.graph.outputs[i]];
    if (free[i] && output.count > 0 && output.shape == shape)
      fitting.push_back(info.outputs[i].name);
  }
  if (fitting.empty()) return {};
  std::string name = nearest_name(info.inputs[position].name, fitting);
  free[std::ranges::find(info.outputs, name, &ValueInfo::name) - info.outputs.begin()] = false;
  return name;
}

/// An input with this many values and no negative one is taken to hold pixels or the like.
constexpr Index convincing_count = 10'000;

bool is_even(const Tensor& exponents) {
  return exponents.has_value() &&
         std::ranges::all_of(to_doubles(exponents), [](double x) { return std::fmod(x, 2) == 0; });
}

/// `known` holds the answer for the node's inputs.
bool gives_no_negatives(const Graph& graph, const Node& node, const std::vector<bool>& known) {
  const OpType& op = node.op;
  const bool always = op.is_any_of({Op::Abs, Op::Acos, Op::Cosh, Op::Exp, Op::HardSigmoid,
                                    Op::ReduceL1, Op::ReduceL2, Op::ReduceSumSquare, Op::Relu,
                                    Op::Sigmoid, Op::Softmax, Op::Softplus, Op::Sqrt});
  const bool is_like_all_inputs =
      op.is_any_of({Op::Add, Op::Concat, Op::Conv, Op::ConvTranspose, Op::Div, Op::MatMul, Op::Mean,
                    Op::Min, Op::Mul, Op::Sum});
  const bool keeps_sign =
      op.is_any_of({Op::Asin, Op::Asinh, Op::Atan, Op::Cast, Op::Ceil, Op::Elu, Op::Erf, Op::Floor,
                    Op::Gelu, Op::HardSwish, Op::LeakyRelu, Op::Mish, Op::PRelu, Op::Reciprocal,
                    Op::Round, Op::Sinh, Op::Softsign, Op::Tanh});
  const bool pools_or_picks = role_of(op).kind == Kind::moves ||
                              op.is_any_of({Op::AveragePool, Op::CumSum, Op::GatherElements,
                                            Op::GatherND, Op::GlobalAveragePool, Op::ReduceMean,
                                            Op::ReduceProd, Op::ReduceSum, Op::TopK});
  const auto holds = [&](ValueId id) { return id == no_value || known[id]; };
  const ValueId x = node.input(0);
  if (always || (op == Op::Mul && x == node.input(1))) return true;
  if (is_like_all_inputs) return std::ranges::all_of(node.inputs, holds);
  if (op == Op::Max) return std::ranges::any_of(node.inputs, holds);
  if (op == Op::Clip) {
    const ValueId low = node.input(1);
    return (holds(x) || (low != no_value && known[low])) && holds(node.input(2));
  }
  if (op == Op::Pow) {
    const Value& exponent = graph.values[node.input(1)];
    return holds(x) || (exponent.role == Role::constant && is_even(exponent.data));
  }
  if (op == Op::Pad) return holds(x) && holds(node.input(2));
  if (op == Op::Resize && (node.attributes.text("mode", "nearest") == "cubic" ||
                           node.attributes.real("extrapolation_value", 0) < 0)) {
    return false;
  }
  return (keeps_sign || pools_or_picks) && holds(x);
}

/// For each value: whether the graph proves that it is never negative. The samples count as proof
/// only for an input of the model, and only if they hold very many values.
std::vector<bool> find_never_negative(const Network& network) {
  const Graph graph = network.current();
  std::vector<bool> known(graph.values.size());
  for (std::size_t id = 0; id < known.size(); ++id) {
    const Value& value = graph.values[id];
    const DType dtype = value.type.dtype;
    if (dtype != DType::f32) {
      known[id] = dtype == DType::u8 || dtype == DType::u16 || dtype == DType::boolean;
    } else if (value.role == Role::constant) {
      known[id] =
          value.data.has_value() && quantization::range_of(value.data.values<float>()).min >= 0;
    } else if (value.role == Role::input) {
      // Zeros alone, such as a first recurrent state, say nothing of the sign.
      const TensorStats& input = network.stats[id];
      known[id] = input.count >= convincing_count && input.range.min >= 0 && input.range.max > 0;
    }
  }
  for (const Node& node : graph.nodes) {
    if (!gives_no_negatives(graph, node, known)) continue;
    for (const ValueId id : node.outputs) {
      if (id != no_value && graph.values[id].type.dtype == DType::f32) known[id] = true;
    }
  }
  known.resize(network.graph.values.size());
  return known;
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
      } else if (!is_data[id] && !network.is_constant(id) && !step.multiplies()) {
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

void exclude_unmeasured(const Network& network, const Constraints& constraints,
                        Exclusions& exclusions) {
  const std::vector<bool> decides = find_decisions(network);
  for (std::size_t i = 0; i < decides.size(); ++i) {
    if (decides[i] && exclusions.reasons[i].empty()) exclusions.reasons[i] = "it follows a choice";
  }
  // Only a CPU can afford float for a range that is merely uncertain. Other targets add a margin.
  if (constraints.fallbacks[0].bits != unrounded_bits) return;
  for (const ValueId id : network.tensors()) {
    if (network.stats[id].count < least_values_for_range)
      exclusions.lacks_range[network.producer[id]] = true;
  }
}

void check_zero_inputs(const Job& job, const Network& network, const ModelInfo& info,
                       const Selection& selection, Exclusions& exclusions) {
  const ValueIds& inputs = network.graph.inputs;
  const auto is_zero = [&](ValueId id) {
    return network.stats[id].count > 0 && network.stats[id].range.width() == 0 &&
           !selection.denied[id];
  };
  const bool all_are_zero = std::ranges::all_of(inputs, is_zero);
  std::vector<bool> free(info.outputs.size(), true);
  Strings states;
  std::string flags;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!is_zero(inputs[i])) continue;
    const std::string name = printable(info.inputs[i].name);
    const auto next = all_are_zero ? std::nullopt : take_next_state(network, info, i, free);
    if (next) {
      states.push_back(name);
      flags += format(" --state {}={}", name, printable(*next));
      continue;
    }
    job.progress.warn(
        format("the input '{}' is all zeros in every sample; calibrate on samples like those that "
               "the model will get",
               name));
    if (!job.settings.guards()) continue;
    if (all_are_zero) exclusions.lacks_range.assign(network.steps.size(), true);
    exclusions.lacks_range[network.producer[inputs[i]]] = true;
  }
  require(states.empty(),
          "'{0}' is all zeros in every sample, and looks like the state of a stream, whose real "
          "values would overflow the ranges. Give the frames of a recording in order, and{1}; or "
          "give each sample the state that it met. If it really is always zero, add --deny-nodes "
          "{2}",
          join(states, "', '"), flags, join(states, ","));
}

}  // namespace skerry::quantization
