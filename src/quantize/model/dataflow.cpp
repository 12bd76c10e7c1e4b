#include "quantize/model/dataflow.h"

#include <algorithm>

#include "core/base/dtype.h"
#include "core/base/mapped.h"

namespace skerry::quantization {
namespace {

/// Sizes and indices have more bits than pixels, and flags are booleans.
bool casts_pixels(const Network& network, const Node& node) {
  if (node.op != Op::Cast) return false;
  const DType from = network.graph.values[node.input(0)].type.dtype;
  return (is_integer(from) || is_float(from)) && bits_of(from) <= 16;
}

Index layer_channels_behind(const Network& network, ValueId id) {
  while (network.producer[id] >= 0) {
    const Step& step = network.steps[network.producer[id]];
    if (step.layer) return step.results[0] == step.sum ? step.layer->channels() : 0;
    const bool is_linear =
        step.first_op.is_any_of({Op::Add, Op::AveragePool, Op::Cast, Op::Div, Op::GlobalAveragePool,
                                 Op::LogSoftmax, Op::Mul, Op::ReduceMean, Op::Sub});
    if (!step.only_moves() && !(is_linear && step.nodes.size() == 1)) break;
    const ValueIds& inputs = network.node(step).inputs;
    id = network.is_constant(inputs[0]) && inputs.size() > 1 ? inputs[1] : inputs[0];
  }
  return 0;
}

std::vector<Ints> joins_behind(const Network& network, ValueId id) {
  std::vector<Ints> joined;
  while (network.producer[id] >= 0) {
    const Step& step = network.steps[network.producer[id]];
    if (!step.only_moves()) break;
    const Index rank = std::ssize(network.stats[id].shape);
    id = step.operands[0];
    if (step.kind == Kind::moves || rank == 0) continue;
    const Index axis = (network.node(step).attributes.integer("axis") + rank) % rank;
    joined.push_back(mapped(step.operands, [&](ValueId part) {
      const Shape& shape = network.stats[part].shape;
      return axis < std::ssize(shape) ? shape[axis] : 0;
    }));
  }
  return joined;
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
        embeds || step.multiplies() || (tracing.from_pixels && casts_pixels(network, node)) ||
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
    if (step.nodes.empty() || !(before[i] || step.multiplies())) continue;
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
    if (step.nodes.empty() || before_layer[i] || step.multiplies()) continue;
    const Node& node = network.node(step);
    decides[i] =
        std::ranges::any_of(node.outputs, is_discrete) || std::ranges::any_of(node.inputs, follows);
  }
  return decides;
}

std::vector<MonitoredTensor> monitored_tensors(const Network& network) {
  const std::vector<bool> decides = find_decisions(network);
  ValueIds ids = network.graph.outputs;
  for (std::size_t i = 0; i < decides.size(); ++i) {
    if (decides[i]) std::ranges::copy(network.node(network.steps[i]).inputs, back_inserter(ids));
  }
  std::vector<MonitoredTensor> monitored;
  for (const ValueId id : ids) {
    if (network.is_float(id) && network.producer[id] >= 0 && !decides[network.producer[id]] &&
        std::ranges::count(monitored, id, &MonitoredTensor::id) == 0) {
      monitored.push_back({id, layer_channels_behind(network, id), joins_behind(network, id)});
    }
  }
  return monitored;
}

ValueIds compared_values(const Network& network) {
  return mapped(monitored_tensors(network), [&](const MonitoredTensor& monitored) {
    const Step& step = network.steps[network.producer[monitored.id]];
    return step.is(Op::Softmax) ? network.node(step).input(0) : monitored.id;
  });
}

}  // namespace skerry::quantization
