// Single steps of training, for tests and benchmarks.

#include "module.h"

#include "train/autodiff/autodiff.h"
#include "train/optimizers/optimizer.h"

namespace skerry::python {
namespace {

using training::Learner;
using training::Optimizer;

void open_learner(Learner* place, const nb::bytes& bytes, nb::handle parameters, int threads) {
  Model model = load_onnx(std::as_bytes(std::span(bytes.c_str(), bytes.size())));
  const Strings names = texts_from_python(parameters);
  training::enter_training_mode(model.graph, names);
  new (place) Learner(std::move(model), names, threads);
}

nb::list differentiate(Learner& learner, const nb::dict& feeds, float weight, bool accumulates,
                       std::int64_t seed) {
  return run_on_feeds(learner.model().info, nb::list(), feeds, [&](const Tensors& inputs) {
    return learner.differentiate(inputs, {weight, accumulates, seed});
  });
}

nb::dict state(const Learner& learner) {
  nb::dict result;
  for (const Value& value : learner.model().graph.values) {
    if (value.role == Role::state)
      result[text_to_python(value.name)] = tensor_to_python(value.data);
  }
  return result;
}

void open_optimizer(Optimizer* place, const Learner& learner, bool adamw, float momentum,
                    float weight_decay, float max_gradient_norm) {
  using Kind = training::OptimizerSettings::Kind;
  new (place) Optimizer(
      learner, {adamw ? Kind::adamw : Kind::sgd, momentum, weight_decay, max_gradient_norm});
}

}  // namespace

nb::dict gradients_to_python(std::span<const training::Parameter> parameters) {
  nb::dict result;
  for (const training::Parameter& parameter : parameters)
    result[text_to_python(parameter.name)] = tensor_to_python(parameter.gradient);
  return result;
}

void bind_learner(nb::module_& module) {
  nb::class_<Learner>(module, "Learner")
      .def("__init__", open_learner, "model"_a, "parameters"_a, "threads"_a)
      .def("differentiate", differentiate, "feeds"_a, "weight"_a = 1, "accumulates"_a = false,
           "seed"_a = 0)
      .def("state", state)
      .def("gradients", [](const Learner& l) { return gradients_to_python(l.parameters()); })
      .def("profile", [](Learner& learner, const nb::dict& feeds) {
        Lenders lenders;
        return profile_to_python(learner.profile(inputs_of(learner.model().info, feeds, lenders)));
      });
  nb::class_<Optimizer>(module, "Optimizer")
      .def("__init__", open_optimizer, "learner"_a, "adamw"_a, "momentum"_a = 0,
           "weight_decay"_a = 0, "max_gradient_norm"_a = 0, nb::keep_alive<1, 2>())
      .def("step", [](Optimizer& o, float rate) { without_gil([&] { o.step(rate); }); });
}

}  // namespace skerry::python
