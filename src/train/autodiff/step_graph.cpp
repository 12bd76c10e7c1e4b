#include "train/autodiff/step_graph.h"

#include "core/base/convert.h"
#include "core/base/mapped.h"

namespace skerry::training {

Model make_step_graph(Model model, std::span<const Parameter> parameters,
                      std::span<const Tensor> examples, const Backend& host,
                      const AutodiffOptions& options) {
  Graph& graph = model.graph;
  for (std::size_t i = 0; i < examples.size(); ++i) {
    if (examples[i].has_value() && examples[i].dtype() != DType::sequence)
      graph.values[graph.inputs[i]].type = type_of(examples[i]);
  }
  try {
    differentiate(graph, mapped(parameters, &Parameter::name), host, options);
  } catch (const NotYetKnown&) {
    fail(
        "cannot train {}: between its parameters and its loss, a shape or a branch depends on the "
        "data; train only the layers after that, with --only or --freeze",
        model.source);
  } catch (const Error& error) {
    fail("cannot train {}: {}", model.source, error.what());
  }

  // `differentiate` has added the inputs for the weight and the seed.
  graph.add_input("skerry.accumulates", {DType::boolean, Dims()});
  model.info.inputs.insert(model.info.inputs.end(), {{"skerry.weight", DType::f32},
                                                     {"skerry.seed", DType::i64},
                                                     {"skerry.accumulates", DType::boolean}});
  return model;
}

Vars take_gradients(Builder& step, std::size_t parameters) {
  ValueIds& outputs = step.graph().outputs;
  Vars gradients;
  for (const ValueId id : std::span(outputs).last(parameters)) gradients.push_back(step.var(id));
  outputs.resize(outputs.size() - parameters);
  return gradients;
}

void store_gradients(Graph& step, std::span<const Parameter> parameters, bool may_accumulate) {
  Builder builder(step);
  const Var accumulates = builder.var(step.inputs.back());
  const Vars gradients = take_gradients(builder, parameters.size());
  for (std::size_t i = parameters.size(); i-- > 0;) {
    const Var sum = builder.var(step.add_state(parameters[i].gradient));
    const Var g = gradients[i];
    step.updates.push_back(
        {sum.id, (may_accumulate ? call(Op::Where, {accumulates, sum + g, g}) : g).id});
  }
}

Tensors inputs_for(const Pass& pass) {
  return {scalar_tensor(pass.weight, DType::f32), Tensor::of({}, Ints{pass.seed}),
          scalar_tensor(pass.accumulates ? 1 : 0, DType::boolean)};
}

}  // namespace skerry::training
