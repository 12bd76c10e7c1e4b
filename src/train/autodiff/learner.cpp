#include "train/autodiff/learner.h"

#include <algorithm>

#include "core/runtime/inputs.h"

namespace skerry::training {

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

Model Learner::step_graph(std::span<const Tensor> examples, bool is_weighted) const {
  check_inputs(model_.info, examples);
  return make_step_graph(model_, parameters_, examples,
                         *make_cpu_backend(options_.isa, *options_.pool),
                         {.is_weighted = is_weighted, .fuses_loss = options_.device != nullptr});
}

Tensors Learner::differentiate(const Batch& batch, const Pass& pass, Profile* profile) {
  if (pass.accumulates && !has_accumulated_) {
    has_accumulated_ = true;
    engines_.clear();
  }
  if (!batch.rows.has_value()) check_inputs(model_.info, batch.tensors);
  const auto make = [&](std::span<const Tensor> examples) {
    Model step = step_graph(examples, true);
    store_gradients(step.graph, parameters_, has_accumulated_);
    return step;
  };
  return engines_.run(batch, inputs_for(pass), options_, make, profile);
}

Profile Learner::profile(std::span<const Tensor> inputs) {
  Profile profile;
  differentiate(inputs, {}, &profile);
  return profile;
}

void Learner::prepare(Access access) const {
  if (access == Access::read) options_.shared_state->copy_to_host();
  if (access == Access::write) options_.shared_state->move_to_host();
}

std::span<const Parameter> Learner::parameters(Access access) const {
  prepare(access);
  return parameters_;
}

const Model& Learner::model(Access access) const {
  prepare(access);
  return model_;
}

}  // namespace skerry::training
