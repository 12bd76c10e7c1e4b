#include "quantize/evaluate/monitored.h"

#include <algorithm>
#include <array>

#include "quantize/model/dataflow.h"

namespace skerry::quantization {
namespace {

Index layer_channels_behind(const Network& network, ValueId id) {
  constexpr std::array linear = {Op::Add, Op::AveragePool,       Op::Cast,
                                 Op::Div, Op::GlobalAveragePool, Op::LogSoftmax,
                                 Op::Mul, Op::ReduceMean,        Op::Sub};
  while (network.producer[id] >= 0) {
    const Step& step = network.steps[network.producer[id]];
    if (step.layer) return step.results[0] == step.sum ? step.layer->channels() : 0;
    if (!step.only_moves() && std::ranges::none_of(linear, [&](Op op) { return step.is(op); }))
      break;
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
    Ints& sizes = joined.emplace_back();
    for (const ValueId part : step.operands) {
      const Shape& shape = network.stats[part].shape;
      sizes.push_back(axis < std::ssize(shape) ? shape[axis] : 0);
    }
  }
  return joined;
}

}  // namespace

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

}  // namespace skerry::quantization
