#include "train/autodiff/learner.h"

#include <algorithm>

#include "core/base/mapped.h"
#include "core/runtime/inputs.h"

namespace skerry::training {
namespace {

/// Each engine holds its own activations. Batches mostly come in two sizes: the usual one, and the
/// last.
constexpr std::size_t most_engines = 4;

}  // namespace

Learner::Learner(Model model, const Strings& parameters, int threads,
                 std::shared_ptr<const Backend> device)
    : model_(std::move(model)),
      options_{.pool = std::make_shared<ThreadPool>(threads),
               .device = std::move(device),
               .shared_state = std::make_shared<StateStore>()} {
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
  std::vector<Shape> shapes = mapped(inputs, &Tensor::shape);
  const auto known = std::ranges::find(engines_, shapes, &decltype(engines_)::value_type::first);
  if (known != engines_.end()) {
    engines_.splice(engines_.begin(), engines_, known);
    return known->second;
  }

  Model step = make_step_graph(model_, parameters_, inputs, has_accumulated_,
                               *make_cpu_backend(options_.isa, *options_.pool));
  if (engines_.size() == most_engines) engines_.pop_back();
  return engines_
      .emplace_front(std::piecewise_construct, std::forward_as_tuple(std::move(shapes)),
                     std::forward_as_tuple(std::move(step), options_))
      .second;
}

Tensors Learner::differentiate(std::span<const Tensor> inputs, const Pass& pass) {
  if (pass.accumulates && !has_accumulated_) {
    has_accumulated_ = true;
    engines_.clear();
  }
  return engine_for(inputs).run(step_inputs(inputs, pass));
}

std::span<const Parameter> Learner::parameters() const {
  options_.shared_state->move_to_host();
  return parameters_;
}

const Model& Learner::model() const {
  options_.shared_state->move_to_host();
  return model_;
}

Profile Learner::profile(std::span<const Tensor> inputs) {
  return engine_for(inputs).profile(step_inputs(inputs, {}));
}

}  // namespace skerry::training
