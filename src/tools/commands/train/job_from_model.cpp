// Makes a job from a plain ONNX model.

#include <algorithm>

#include "core/base/text.h"
#include "core/graph/names.h"
#include "core/graph/order.h"
#include "core/runtime/inputs.h"
#include "tools/commands/train/job.h"
#include "tools/data/files/data_file.h"
#include "train/autodiff/autodiff.h"
#include "train/model/fingerprint.h"
#include "train/model/loss.h"
#include "train/model/tracer.h"
#include "train/model/weights.h"

namespace skerry {
namespace {

std::size_t output_for_loss(const Model& model, const std::string& name) {
  if (!name.empty()) return output_index(model.info, name);
  const std::vector<ValueInfo>& outputs = model.info.outputs;
  require(outputs.size() == 1,
          "the loss reads one output, but {} has {}: {}; name one with --loss-output", model.source,
          outputs.size(), value_list(outputs));
  return 0;
}

Model with_only_output(Model model, std::size_t output) {
  model.graph.outputs = {model.graph.outputs[output]};
  model.info.outputs = {model.info.outputs[output]};
  prune(model.graph);
  return model;
}

/// Has `graph` use the tensors of `trained`'s state, in place of its constants of the same names.
void share_state(Graph& graph, const Graph& trained) {
  std::map<std::string_view, const Value*> state;
  for (const Value& value : trained.values) {
    if (value.role == Role::state) state[value.name] = &value;
  }
  for (Value& value : graph.values) {
    if (value.role == Role::constant && state.contains(value.name)) value = *state[value.name];
  }
}

/// Gives the names of the new weights.
Strings add_head(Model& model, std::size_t output, const LearningTask& task,
                 const std::vector<Type>& inputs) {
  const Index old_classes = element_count(task.objective.form.sample);
  Graph& graph = model.graph;
  std::vector<const std::byte*> made;
  for (const ValueId id : training::replace_head(graph, output, old_classes, task.classes, inputs))
    made.push_back(graph.values[id].data.bytes());
  prune(graph);
  name_uniquely(graph);
  Strings names;
  for (const Value& value : graph.values) {
    if (std::ranges::count(made, value.data.bytes()) > 0) names.push_back(value.name);
  }
  return names;
}

}  // namespace

TrainingJob job_from_model(const TrainOptions& options, Progress& progress) {
  TrainingJob job;
  TrainingWeights weights(options, job);
  Model& model = job.inference;
  job.identity["--reinit"] = options.reinit ? "given" : "not given";

  const std::size_t output = output_for_loss(model, options.loss_output);
  Model net = with_only_output(model, output);
  TrainingInputs inputs(options, net, progress);
  require(is_float(inputs.example_output().dtype()),
          "a loss needs an output of floats, but '{}' is {}; export the model with its scores as "
          "an output",
          net.info.outputs[0].name, type_text(inputs.example_output()));
  const auto form = [&] {
    return training::find_output_form(net.graph, inputs.example_output(), inputs.by_rows());
  };
  const std::vector<Type> types = training::types_of(inputs.example());
  const AxisHints hints = {options.class_axis, inputs.by_rows(),
                           [&] { return training::last_layer_axis(net.graph, 0, types); }};
  LearningTask task = find_task(options, net.info, *inputs.data(), form(), hints, progress);

  Strings head;
  if (task.new_head) {
    head = add_head(model, output, task, types);
    net = with_only_output(model, output);
    progress.note(format("a new head for {} classes replaces that for {}: {}", task.classes,
                         element_count(task.objective.form.sample), join(head)));
  }
  training::TrainingSetup& problem = job.problem;
  weights.choose(net.graph, head, types, progress);
  if (task.new_head || options.reinit) inputs.rerun(net);

  training::Objective& objective = task.objective;
  objective.form = form();
  objective.by_rows = inputs.by_rows();
  const Index fixed = inputs.open_batch_axis(net, progress);
  objective.is_padded = fixed > 1;
  add_loss(net, objective);
  if (net.graph.outputs.size() > 1) problem.scores = 1;
  problem.training = net;
  training::enter_training_mode(problem.training.graph, problem.parameters, weights.statistics());
  share_state(net.graph, problem.training.graph);
  share_state(model.graph, problem.training.graph);
  problem.evaluation = std::move(net);

  problem.train = with_truth(inputs.data(), task.truth, objective.loss, fixed);
  if (!options.test_inputs.empty()) {
    const std::shared_ptr<const Dataset> test = inputs.open(options.test_inputs);
    require(!options.test_truth.empty() || (task.classes > 0 && !test->class_folder(0).empty()),
            "the test data has no truth; give --test-truth");
    Truth truth = open_truth(task, options.test_truth, *test);
    problem.test = with_truth(test, std::move(truth), objective.loss, fixed);
  }
  problem.reads_slowly = kind_by_name(inputs.data()->file(0).native()) == FileKind::image;
  if (problem.reads_slowly && model.info.inputs.size() == 1) {
    identify_pictures(job, *inputs.data(), task.truth.arrays.get());
  } else {
    identify_samples(job, {inputs.data().get(), task.truth.arrays.get()});
  }
  job.loss = name_of(objective.loss);
  job.identity["the truth"] = training::Fingerprint().add(task.truth.classes).text();
  if (options.class_axis) job.identity["--class-axis"] = std::to_string(*objective.class_axis);
  job.identity["--loss-output"] = model.info.outputs[output].name;
  if (const Preprocess* preprocess = inputs.data()->preprocess())
    write_metadata(*preprocess, model.info.metadata);
  if (task.classes > 0) write_metadata(task.labels, model.info.metadata);
  return job;
}

}  // namespace skerry
