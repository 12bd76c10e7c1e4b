#include "train/autodiff/step_graph.h"

#include "core/base/convert.h"
#include "core/base/mapped.h"
#include "train/autodiff/autodiff.h"

namespace skerry::training {

Model make_step_graph(Model model, std::span<const Parameter> parameters,
                      std::span<const Tensor> examples, bool may_accumulate, const Backend& host) {
  Graph& graph = model.graph;
  for (std::size_t i = 0; i < examples.size(); ++i) {
    if (examples[i].has_value() && examples[i].dtype() != DType::sequence)
      graph.values[graph.inputs[i]].type = type_of(examples[i]);
  }
  try {
    differentiate(graph, mapped(parameters, &Parameter::name), host);
  } catch (const NotYetKnown&) {
    fail(
        "cannot train {}: between its parameters and its loss, a shape or a branch depends on the "
        "data; train only the layers after that, with --only or --freeze",
        model.source);
  } catch (const Error& error) {
    fail("cannot train {}: {}", model.source, error.what());
  }

  // `differentiate` has added the inputs for the weight and the seed, and the gradients as outputs.
  Builder builder(graph);
  const Var accumulates = builder.input("skerry.accumulates", {DType::boolean, Dims()});
  for (auto parameter = parameters.rbegin(); parameter != parameters.rend(); ++parameter) {
    const Var sum = builder.var(graph.add_state(parameter->gradient));
    Var gradient = builder.var(graph.outputs.back());
    if (may_accumulate) gradient = call(Op::Where, {accumulates, sum + gradient, gradient});
    graph.updates.push_back({sum.id, gradient.id});
    graph.outputs.pop_back();
  }
  model.info.inputs.insert(model.info.inputs.end(), {{"skerry.weight", DType::f32},
                                                     {"skerry.seed", DType::i64},
                                                     {"skerry.accumulates", DType::boolean}});
  return model;
}

Tensors step_inputs(std::span<const Tensor> inputs, const Pass& pass) {
  Tensors all(inputs.begin(), inputs.end());
  all.push_back(scalar_tensor(pass.weight, DType::f32));
  all.push_back(Tensor::of({}, Ints{pass.seed}));
  all.push_back(scalar_tensor(pass.accumulates ? 1 : 0, DType::boolean));
  return all;
}

}  // namespace skerry::training
