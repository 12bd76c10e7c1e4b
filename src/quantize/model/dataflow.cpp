#include "quantize/model/dataflow.h"

#include <algorithm>

#include "core/base/dtype.h"

namespace skerry::quantization {
namespace {

/// Sizes and indices have more bits than pixels, and flags are booleans.
bool casts_pixels(const Network& network, const Node& node) {
  if (node.op != Op::Cast) return false;
  const DType from = network.graph.values[node.input(0)].type.dtype;
  return (is_integer(from) || is_float(from)) && bits_of(from) <= 16;
}

}  // namespace

std::vector<bool> find_data_values(const Network& network, DataTracing tracing) {
  std::vector<bool> is_data(network.graph.values.size());
  for (const Step& step : network.steps) {
    if (step.kind == Kind::input) is_data[step.results[0]] = true;
    if (step.kind == Kind::input || step.is(Op::Shape) || step.is(Op::Size)) continue;
    const Node& node = network.node(step);
    const bool embeds =
        step.is(Op::Gather) && is_table(network, step) && network.data(step.operands[0]).rank() > 1;
    const bool gives_data =
        embeds || multiplies(network, step) ||
        (tracing.from_pixels && casts_pixels(network, node)) ||
        std::ranges::any_of(node.inputs, [&](ValueId id) { return id != no_value && is_data[id]; });
    for (const ValueId id : network.graph.nodes[step.nodes.back()].outputs) {
      if (id != no_value && (tracing.through_integers || network.is_float(id)))
        is_data[id] = gives_data;
    }
  }
  return is_data;
}

std::vector<bool> find_steps_before_layers(const Network& network) {
  std::vector<bool> before(network.steps.size());
  for (int i = static_cast<int>(before.size()) - 1; i >= 0; --i) {
    const Step& step = network.steps[i];
    if (step.nodes.empty() || !(before[i] || multiplies(network, step))) continue;
    for (const ValueId id : network.node(step).inputs) {
      if (network.source(id) >= 0 && !step.is(Op::Shape)) before[network.producer[id]] = true;
    }
  }
  return before;
}

std::vector<bool> find_decisions(const Network& network) {
  const std::vector<bool> is_data = find_data_values(network, {.through_integers = true});
  const std::vector<bool> before_layer = find_steps_before_layers(network);
  std::vector<bool> decides(network.steps.size());
  const auto is_discrete = [&](ValueId id) {
    return id != no_value && is_data[id] && !network.is_float(id) &&
           (!network.readers[id].empty() || network.is_output(id));
  };
  const auto follows = [&](ValueId id) {
    return network.source(id) >= 0 && decides[network.producer[id]];
  };
  for (std::size_t i = 0; i < decides.size(); ++i) {
    const Step& step = network.steps[i];
    if (step.nodes.empty() || before_layer[i] || multiplies(network, step)) continue;
    const Node& node = network.node(step);
    decides[i] =
        std::ranges::any_of(node.outputs, is_discrete) || std::ranges::any_of(node.inputs, follows);
  }
  return decides;
}

}  // namespace skerry::quantization
