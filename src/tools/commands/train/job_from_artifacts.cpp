// Makes a job from ONNX Runtime's training artifacts.

#include <algorithm>

#include "core/base/patterns.h"
#include "core/base/text.h"
#include "core/platform/files/paths.h"
#include "tools/commands/files/model_files.h"
#include "tools/commands/scoring/task.h"
#include "tools/commands/train/artifacts/files.h"
#include "tools/commands/train/job.h"
#include "tools/data/vlab/vlab.h"
#include "train/artifacts/artifacts.h"
#include "train/model/fingerprint.h"

namespace skerry {
namespace {

void check_flags(const TrainOptions& options) {
  require(!options.loss && options.loss_output.empty() && options.freeze.empty() &&
              options.only.empty() && !options.reinit && !options.new_head && !options.class_axis,
          "artifacts hold their loss and their choice of weights, so --loss, --loss-output, "
          "--class-axis, --freeze, --only, --reinit and --new-head are only for a plain model");
  if (options.config.empty()) return;
  require(options.inputs.empty() && options.truth.empty() && options.test_inputs.empty() &&
              options.test_truth.empty() && options.data.shapes.empty() &&
              options.data.preprocess.empty(),
          "--config names the data, which is used as it is; leave out the other flags for data");
}

void take_settings(training::LoopSettings& settings, const VlabConfig& config,
                   const std::filesystem::path& path, Progress& progress) {
  Strings known = {"learning-rate"};
  for (const auto& [name, text] : texts_of(settings)) known.push_back(name);
  Strings unused;
  for (const auto& [key, text] : config.parameters) {
    std::string name = lowercase(key);
    std::ranges::replace(name, '_', '-');
    std::string nearest = nearest_name(name, known);
    try {
      if (name == nearest) {
        settings = with_texts(settings, {{name == "learning-rate" ? "lr" : name, text}});
        continue;
      }
      // A config may hold keys for other engines too.
      const bool is_misspelt = 4 * edit_distance(name, nearest) <= nearest.size();
      std::ranges::replace(nearest, '-', '_');
      require(!is_misspelt, "there is no such setting; did you mean '{}'?", nearest);
      unused.push_back(key);
    } catch (const Error& error) {
      fail("cannot use '{}' in '{}': {}", printable(key), path.string(), error.what());
    }
  }
  if (!unused.empty())
    progress.warn(format("these learning parameters are not used: {}", printable(join(unused))));
}

/// `classes` is 0 unless the truth holds classes, and their number is known.
void open_flags_data(TrainingJob& job, const TrainOptions& options, Index classes,
                     Progress& progress) {
  ModelInfo info = job.problem.evaluation.info;
  info.outputs.clear();
  for (ValueInfo& input : info.inputs) {
    if (input.shape && !input.shape->empty()) input.shape->front() = {-1, "batch"};
  }
  LearningTask task = {.objective = {.truth = info.inputs.back()}, .classes = classes};
  info.inputs.pop_back();
  task.labels = read_labels(options.labels);
  if (task.labels.empty()) task.labels = labels_in(info.metadata);
  if (const auto& shape = task.objective.truth.shape; classes > 0 && shape && shape->size() == 1) {
    task.objective.class_axis = 0;
    task.objective.form.sample = {classes};
  }
  const auto open = [&](const DataPaths& files, const DataPath& truth,
                        std::shared_ptr<const BatchSource>& source) {
    std::shared_ptr<const Dataset> data = open_dataset(
        files, info,
        {options.data.preprocess, options.data.shapes, true, training_fallback(options, {})});
    source = with_truth(data, open_truth(task, truth, *data), task.objective.loss, 0);
    return data;
  };
  const auto data = open(options.inputs, options.truth, job.problem.train);
  if (!options.test_inputs.empty()) open(options.test_inputs, options.test_truth, job.problem.test);
  for (const std::string& note : data->notes()) progress.note(note);
  if (const Preprocess* preprocess = data->preprocess())
    write_metadata(*preprocess, job.inference.info.metadata);
  if (!task.labels.empty()) write_metadata(task.labels, job.inference.info.metadata);
}

/// Leaves the loss as the only output, but for the scores of a classifier. Gives whether it is one.
bool keep_loss_and_scores(Model& model) {
  model.graph.outputs.resize(1);
  model.info.outputs.resize(1);
  const Node* loss = training::find_class_loss(model.graph);
  if (loss == nullptr || loss->input(1) != model.graph.inputs.back()) return false;
  model.graph.outputs.push_back(loss->input(0));
  model.info.outputs.push_back({model.graph.values[loss->input(0)].name});
  return true;
}

/// Sets the name of the job's loss. Returns the number of classes, or 0 if labels cannot be checked
/// against it.
Index examine_loss(TrainingJob& job, Model eval, Progress& progress) {
  make_portable(eval, false);
  training::warn_of_double_softmax(eval, progress);
  const Node* loss = training::find_class_loss(eval.graph);
  job.loss = loss == nullptr                           ? "that of the artifacts"
             : loss->op == Op::SoftmaxCrossEntropyLoss ? "cross-entropy"
                                                       : "nll";
  if (loss == nullptr || loss->attributes.has("ignore_index")) return 0;
  const std::optional<Dims>& dims = eval.graph.values[loss->input(0)].type.dims;
  return dims && dims->size() > 1 ? (*dims)[1].value_or(0) : 0;
}

TrainingJob job_without_data(ArtifactFiles& files, Progress& progress) {
  Checkpoint& checkpoint = files.checkpoint;
  require(!checkpoint.nominal, "the artifacts' checkpoint is a nominal one, without weights");
  training::ForwardHalf half = training::forward_half(std::move(files.training), checkpoint);
  Model eval = training::bind_eval_graph(std::move(files.eval), checkpoint, half.changing);
  const auto& inputs = half.model.info.inputs;
  require(std::ranges::equal(inputs, eval.info.inputs, {}, &ValueInfo::name, &ValueInfo::name),
          "{} and {} take different inputs; generate the artifacts again", half.model.source,
          eval.source);
  require(inputs.size() >= 2, "{} takes no labels; train it with skerry.training.api",
          half.model.source);

  const Strings predictions = training::find_predictions(eval, eval.graph.inputs.back());
  require(!predictions.empty(),
          "{} does not tell which tensor the model gives; generate the artifacts with "
          "additional_output_names",
          eval.source);
  TrainingJob job = {.inference = training::subgraph_for(eval, predictions)};
  identify_model(job, half.model.graph);
  training::TrainingSetup& problem = job.problem;
  problem = {std::move(half.model), std::move(eval), half.trainable};
  const bool trains_classes = keep_loss_and_scores(problem.training);
  if (keep_loss_and_scores(problem.evaluation) && trains_classes) problem.scores = 1;
  for (const auto* list : {&checkpoint.trainable, &checkpoint.frozen}) {
    for (const NamedTensor& parameter : *list) {
      if (std::ranges::count(half.changing, parameter.name) == 0)
        problem.frozen.push_back(parameter);
    }
  }

  if (files.optimizer) {
    job.defaults.optimizer = training::read_optimizer(*files.optimizer);
    job.defaults.rate = training::default_artifact_rate;
  } else {
    progress.note("the artifacts have no optimizer_model.onnx, so the flags choose the optimizer");
  }
  return job;
}

/// The optimizer's settings that no flag can change, and a fingerprint of the state that it starts
/// from.
Strings optimizer_identity(const training::OptimizerSettings& s,
                           const std::optional<Checkpoint::Optimizer>& state) {
  training::Fingerprint moments;
  for (const auto& [name, tensors] : state.value_or(Checkpoint::Optimizer()).moments) {
    for (const Tensor& tensor : tensors) moments.add(tensor);
  }
  return {format("{} {} {} {} {}", s.beta1, s.beta2, s.epsilon, s.corrects_bias, s.decays_last),
          std::to_string(state ? state->step : 0), moments.text()};
}

/// Starts the optimizer from `state`, unless `--optimizer` chooses another kind of optimizer.
void take_optimizer_state(TrainingJob& job, Checkpoint::Optimizer state,
                          const TrainOptions& options, Progress& progress) {
  const bool is_chosen = options.settings.contains("optimizer");
  const auto has_two = [&](const std::string& name) { return state.moments[name].size() > 1; };
  const Strings& parameters = job.problem.parameters;
  const std::string theirs = std::ranges::any_of(parameters, has_two) ? "adamw" : "sgd";
  const std::string ours = texts_of(with_texts(job.defaults, options.settings)).at("optimizer");
  if (ours != theirs) {
    require(is_chosen,
            "the artifacts' checkpoint holds the state of {}, but their optimizer is {}; give "
            "--optimizer {} to go on from it, or --optimizer {} to start that afresh",
            theirs, ours, theirs, ours);
    return progress.note(
        format("{} starts afresh, as the checkpoint holds the state of {}", ours, theirs));
  }
  for (const std::string& name : parameters) {
    require(ours == "sgd" || has_two(name),
            "the optimizer's state in the artifacts' checkpoint lacks '{}'; save the checkpoint "
            "again, or without that state",
            name);
  }
  progress.note(format("the optimizer goes on from its state after {} steps", state.step));
  job.problem.optimizer = std::move(state);
}

}  // namespace

TrainingJob job_from_artifacts(const TrainOptions& options, Progress& progress) {
  check_flags(options);
  ArtifactFiles files = open_artifacts(options.model);
  TrainingJob job = job_without_data(files, progress);
  training::TrainingSetup& problem = job.problem;
  const Index classes = examine_loss(job, problem.evaluation, progress);

  const std::vector<ValueInfo>& inputs = problem.evaluation.info.inputs;
  const auto& shape = inputs[0].shape;
  const Index batch = shape && !shape->empty() ? shape->front().size : -1;
  if (batch > 1) job.defaults.batch_size = batch;
  if (options.config.empty()) {
    open_flags_data(job, options, classes, progress);
  } else {
    require(inputs.size() == 2,
            "a config feeds one input and the labels, but the artifacts take {} inputs; give "
            "--data NAME=PATH for each, and --truth",
            inputs.size());
    const VlabConfig config = read_vlab_config(options.config, options.relocate);
    take_settings(job.defaults, config, options.config, progress);
    const VlabSamples samples = open_vlab_samples(config, inputs[0], inputs[1], classes, progress);
    problem.train = samples.train;
    problem.test = samples.test;
  }
  const bool is_old_run = weights_of_old_run(options, job).has_value();
  const std::optional<Checkpoint::Optimizer>& state = files.checkpoint.optimizer;
  if (!is_old_run) identify_choice(job, optimizer_identity(job.defaults.optimizer, state));
  // A run that is resumed has the state in its own checkpoint.
  if (state && state->step > 0 && !(options.resume && is_there(options.output / "checkpoint")))
    take_optimizer_state(job, *state, options, progress);
  identify_samples(job, {problem.train.get()});
  if (batch > 0) {
    const training::LoopSettings given = with_texts(job.defaults, options.settings);
    require(
        given.batch_size % batch == 0,
        "the artifacts fix their batch at {}, so the batch size must be a multiple of that, and "
        "not {}",
        batch, given.batch_size);
    if (is_old_run) {
      problem.train = whole_batches(problem.train, batch);
      problem.test = whole_batches(problem.test, batch);
    } else {
      use_last_batch(problem, batch, options.engine());
    }
  }
  return job;
}

}  // namespace skerry
