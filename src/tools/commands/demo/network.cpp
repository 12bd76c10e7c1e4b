#include <algorithm>

#include "core/graph/builder.h"
#include "skerry/session.h"
#include "tools/commands/demo/folder.h"

namespace skerry {

Model demo_network() {
  constexpr Index side = 28;
  constexpr Index classes = 10;
  Model model{.source = "the demo's network"};
  Graph& graph = model.graph;
  Builder builder(graph);
  const auto weight = [&](std::string name, Shape shape) {
    Tensor ones(DType::f32, std::move(shape));
    std::ranges::fill(ones.values<float>(), 1.0F);
    return builder.var(graph.add_constant(std::move(ones), std::move(name)));
  };
  const auto layer = [&](const std::string& name, const OpType& op, const Vars& inputs,
                         Attributes attributes = {}) {
    const Var result = call(op, inputs, std::move(attributes));
    graph.nodes.back().name = graph.values[result.id].name = name;
    return result;
  };

  const auto block = [&](int number, Var x, const Shape& filters, Index stride) {
    const std::string conv = format("conv{}", number);
    const std::string norm = format("norm{}", number);
    Vars inputs = {layer(conv, Op::Conv, {x, weight(conv + ".weight", filters)},
                         {{"pads", Ints(4, filters.back() / 2)}, {"strides", Ints(2, stride)}})};
    for (const char* part : {".scale", ".bias", ".mean", ".variance"})
      inputs.push_back(weight(norm + part, {filters[0]}));
    return layer(format("relu{}", number), Op::Relu, {layer(norm, Op::BatchNormalization, inputs)});
  };

  // The stride leaves the first block a quarter of the pixels, which buys more epochs.
  Var x = builder.input("image", {DType::f32, Dims{Dim::fresh_symbol(), 1, side, side}});
  x = block(1, x, {16, 1, 5, 5}, 2);
  x = layer("pool", Op::MaxPool, {x}, {{"kernel_shape", Ints{2, 2}}, {"strides", Ints{2, 2}}});
  x = block(2, x, {32, 16, 3, 3}, 1);
  x = layer("flatten", Op::Flatten, {x});
  x = layer("dense", Op::Gemm,
            {x, weight("dense.weight", {classes, 32 * (side / 4) * (side / 4)}),
             weight("dense.bias", {classes})},
            {{"transB", 1}});
  graph.outputs = {x.id};

  using Axes = std::vector<Dimension>;
  model.info = {.inputs = {{"image", DType::f32, Axes{{-1, "batch"}, {1}, {side}, {side}}}},
                .outputs = {{"logits", DType::f32, Axes{{-1, "batch"}, {classes}}}},
                .producer = "skerry",
                .producer_version = std::string(version()),
                .graph_name = "fashion"};
  return model;
}

}  // namespace skerry
