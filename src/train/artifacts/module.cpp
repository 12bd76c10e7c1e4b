#include "train/artifacts/module.h"

#include <algorithm>

#include "core/base/split_mix.h"
#include "core/base/text.h"
#include "core/onnx/writer/writer.h"
#include "core/passes/pipeline.h"

namespace skerry::training {
namespace {

void copy_into(Tensor to, const Tensor& from) {
  std::copy_n(from.bytes(), from.byte_size(), to.bytes());
}

void require_supported(const Model& model) {
  const Strings unsupported = passes::unsupported_operators(model.graph);
  require(unsupported.empty(), "{} uses operators that Skerry does not support: {}", model.source,
          join(unsupported));
}

}  // namespace

Module::Module(Model training, std::optional<Model> eval, Checkpoint& checkpoint, int threads,
               std::shared_ptr<const Backend> device)
    : checkpoint_(checkpoint),
      threads_(threads),
      device_(std::move(device)),
      half_(forward_half(std::move(training), checkpoint)) {
  require_supported(half_.model);
  if (eval) {
    eval_ = bind_eval_graph(std::move(*eval), checkpoint, half_.changing);
    require_supported(*eval_);
    // The files may be written again while this lives.
    for (Value& value : eval_->graph.values) value.owned_data();
  }
  for (Value& value : half_.model.graph.values) value.owned_data();
  recompile();
}

void Module::recompile() {
  auto fresh = std::make_unique<Learner>(half_.model, half_.trainable, threads_, device_);
  const std::span<const Parameter> old = learner_ ? trainable() : std::span<const Parameter>();
  for (std::size_t i = 0; i < old.size(); ++i)
    copy_into(fresh->parameters()[i].gradient, old[i].gradient);
  evaluator_.reset();
  optimizer_.reset();
  learner_ = std::move(fresh);
}

Tensors Module::train_step(std::span<const Tensor> inputs) {
  require_weights();
  // A resumed run should not repeat the masks of its first steps.
  const std::uint64_t seed =
      split_mix(checkpoint_.optimizer ? checkpoint_.optimizer->step : 0, passes_++);
  Tensors outputs = learner_->differentiate(
      inputs, {.accumulates = accumulates_, .seed = static_cast<std::int64_t>(seed)});
  accumulates_ = true;
  return outputs;
}

Tensors Module::eval_step(std::span<const Tensor> inputs) {
  require_weights();
  const Engine& engine =
      evaluator_ ? *evaluator_ : evaluator_.emplace(eval_graph(), learner_->engine_options());
  return engine.run(inputs);
}

void Module::use_optimizer(const OptimizerSettings& settings) {
  settings_ = settings;
  trainable();  // The next optimizer starts from the moments of this one.
  optimizer_.reset();
  share_moments();
}

void Module::update(float rate) {
  require_weights();
  Checkpoint::Optimizer& saved = share_moments();
  optimizer_->steps = saved.step;
  optimizer_->step(rate);
  saved.step = optimizer_->steps;
}

/// Makes the checkpoint share the optimizer's own tensors, after copying its moments into them.
Checkpoint::Optimizer& Module::share_moments() {
  require(settings_.has_value(), "the module has no optimizer");
  if (!optimizer_) optimizer_.emplace(*learner_, *settings_);
  const bool resumes = checkpoint_.optimizer.has_value();
  if (!checkpoint_.optimizer)
    checkpoint_.optimizer = Checkpoint::Optimizer{.rate = default_artifact_rate};
  Checkpoint::Optimizer& saved = *checkpoint_.optimizer;
  for (std::size_t i = 0; const Parameter& parameter : trainable(Access::describe)) {
    const Tensors& ours = optimizer_->moments()[i++];
    Tensors& theirs = saved.moments[parameter.name];
    if (!resumes) theirs = ours;
    require(
        theirs.size() >= ours.size(),
        "the checkpoint has the state of another optimizer, with {} moments of '{}' in place of "
        "{}; save it without its optimizer state",
        theirs.size(), parameter.name, ours.size());
    for (std::size_t k = 0; k < ours.size(); ++k) {
      if (theirs[k].bytes() == ours[k].bytes()) continue;
      require(theirs[k].dtype() == DType::f32 && theirs[k].shape() == ours[k].shape(),
              "the checkpoint's moments of '{}' are {}, but should be {}", parameter.name,
              type_text(theirs[k]), type_text(ours[k]));
      copy_into(ours[k], theirs[k]);
      theirs[k] = ours[k];
    }
    // ONNX Runtime's SGD asks for one, which it never uses.
    if (theirs.empty()) theirs.push_back(Tensor::zeros(DType::f32, parameter.value.shape()));
  }
  return saved;
}

void Module::export_model(const std::filesystem::path& path, const Strings& outputs) const {
  require_weights();
  trainable(Access::read);
  save_onnx(inference_model(eval_graph(), outputs), path);
}

const ModelInfo& Module::info(bool training) const {
  return training ? half_.model.info : eval_graph().info;
}

const Model& Module::eval_graph() const {
  if (!eval_) fail("the module has no eval graph; give it the path of eval_model.onnx");
  return *eval_;
}

void Module::require_weights() const {
  require(!checkpoint_.nominal,
          "the checkpoint is a nominal one, without weights; give it all of them first, with "
          "copy_buffer_to_parameters(buffer, trainable_only=False)");
}

}  // namespace skerry::training
