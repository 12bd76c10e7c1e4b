#include "train/autodiff/learner.h"

#include <algorithm>

#include "core/base/convert.h"
#include "core/runtime/inputs.h"
#include "train/autodiff/autodiff.h"

namespace skerry::training {
namespace {

/// Each holds its own activations. Batches mostly come in two sizes: the usual one, and the last.
constexpr std::size_t most_engines = 4;

Tensors with_pass(std::span<const Tensor> inputs, const Learner::Pass& pass) {
  Tensors all(inputs.begin(), inputs.end());
  all.push_back(scalar_tensor(pass.weight, DType::f32));
  all.push_back(Tensor::of({}, Ints{pass.seed}));
  return all;
}

}  // namespace

Learner::Learner(Model model, const Strings& parameters, int threads)
    : model_(std::move(model)),
      options_{.pool = std::make_shared<ThreadPool>(threads), .shares_state = true} {
  std::deque<Value>& values = model_.graph.values;
  for (Value& value : values) {
    if (value.role == Role::constant) value.owned_data();
  }
  for (const std::string& name : parameters) {
    const auto found = std::ranges::find_if(
        values, [&](const Value& v) { return v.role == Role::state && v.name == name; });
    require(found != values.end() && found->data.dtype() == DType::f32,
            "{} has no float32 parameter named '{}'", model_.source, name);
    parameters_.push_back({name, found->data, Tensor::zeros(DType::f32, found->data.shape())});
  }
}

const Engine& Learner::engine_for(std::span<const Tensor> inputs) {
  check_inputs(model_.info, inputs);
  std::vector<Shape> shapes;
  for (const Tensor& input : inputs) shapes.push_back(input.shape());
  const auto known = std::ranges::find(engines_, shapes, &decltype(engines_)::value_type::first);
  if (known != engines_.end()) {
    engines_.splice(engines_.begin(), engines_, known);
    return known->second;
  }

  Model step = model_;
  Graph& graph = step.graph;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].has_value() && inputs[i].dtype() != DType::sequence)
      graph.values[graph.inputs[i]].type = type_of(inputs[i]);
  }
  Strings names;
  for (const Parameter& parameter : parameters_) names.push_back(parameter.name);
  const auto cpu_backend = make_cpu_backend(options_.isa, *options_.pool);
  const Backend& host = *cpu_backend;
  try {
    training::differentiate(graph, names, host);
  } catch (const NotYetKnown&) {
    fail(
        "cannot train {}: between its parameters and its loss, a shape or a branch depends on the "
        "data; train only the layers after that, with --only or --freeze",
        model_.source);
  } catch (const Error& error) {
    fail("cannot train {}: {}", model_.source, error.what());
  }
  for (auto parameter = parameters_.rbegin(); parameter != parameters_.rend(); ++parameter) {
    graph.updates.push_back({graph.add_state(parameter->gradient), graph.outputs.back()});
    graph.outputs.pop_back();
  }
  step.info.inputs.push_back({"skerry.weight", DType::f32});
  step.info.inputs.push_back({"skerry.seed", DType::i64});
  if (engines_.size() == most_engines) engines_.pop_back();
  return engines_
      .emplace_front(std::piecewise_construct, std::forward_as_tuple(std::move(shapes)),
                     std::forward_as_tuple(std::move(step), options_))
      .second;
}

Tensors Learner::differentiate(std::span<const Tensor> inputs, const Pass& pass) {
  const Engine& engine = engine_for(inputs);
  for (std::size_t i = 0; i < parameters_.size() && pass.accumulates; ++i) {
    const Tensor& gradient = parameters_[i].gradient;
    if (earlier_.size() == i) earlier_.emplace_back(DType::f32, gradient.shape());
    std::copy_n(gradient.bytes(), gradient.byte_size(), earlier_[i].bytes());
  }
  Tensors outputs = engine.run(with_pass(inputs, pass));
  for (std::size_t i = 0; i < parameters_.size() && pass.accumulates; ++i) {
    const std::span<float> sum = parameters_[i].gradient.values<float>();
    cpu::kernel_set(options_.isa)
        .arithmetic(Arithmetic::add, {}, {sum.data()}, {earlier_[i].values<float>().data()},
                    {sum.data()}, 1, std::ssize(sum));
  }
  return outputs;
}

Profile Learner::profile(std::span<const Tensor> inputs) {
  return engine_for(inputs).profile(with_pass(inputs, {}));
}

}  // namespace skerry::training
