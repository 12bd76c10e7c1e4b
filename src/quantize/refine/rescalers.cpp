#include "quantize/refine/rescalers.h"

#include "core/graph/names.h"
#include "core/graph/order.h"

namespace skerry::quantization {

Graph with_rescalers(const Network& network, std::span<const int> gates, Statistics& stats) {
  Graph graph = network.current();
  const auto add = [&](Node node, TensorStats values) {
    const Type type = graph.values[node.inputs[0]].type;
    const ValueId id = graph.add_value({.name = node.name + "_output", .type = type});
    node.outputs = {id};
    graph.nodes.push_back(std::move(node));
    stats.resize(graph.values.size());
    stats[id] = std::move(values);
    return id;
  };
  for (const int gate : gates) {
    const Step& step = network.steps[gate];
    const ValueId x = step.operands[0];
    Shape shape(stats[x].shape.size() - 1, 1);
    shape[0] = std::ssize(stats[x].channels);
    const ValueId ones =
        graph.add_constant(Tensor::of(shape, Floats(shape[0], 1)), step.name + "_factors");
    const ValueId restored =
        add({.op = Op::Mul, .name = step.name + "_restore", .inputs = {x, ones}}, stats[x]);
    if (!step.is(Op::HardSwish)) {
      graph.nodes[step.nodes[0]].inputs[0] = restored;
      continue;
    }
    const ValueId ramp = add({.op = Op::HardSigmoid,
                              .name = step.name + "_gate",
                              .inputs = {restored},
                              .attributes = {{"alpha", 1.0F / 6}, {"beta", 0.5F}}},
                             {.range = {0, 1}, .shape = stats[x].shape, .count = stats[x].count});
    graph.nodes[step.nodes[0]].op = Op::Mul;
    graph.nodes[step.nodes[0]].inputs.push_back(ramp);
  }
  sort_nodes(graph);
  name_uniquely(graph);
  return graph;
}

}  // namespace skerry::quantization
