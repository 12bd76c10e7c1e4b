#include <algorithm>

#include "core/passes/subgraphs.h"
#include "core/platform/files/blob.h"
#include "tools/commands/files/model_files.h"
#include "tools/commands/train/job.h"
#include "tools/report/numbers.h"
#include "train/model/separate_weights.h"
#include "train/model/weights.h"

namespace skerry {
namespace {

using training::Weight;

/// Copies the constants out of the mapped file once, so that all copies of the graph share them.
Model owned(Model model) {
  for (Value& value : model.graph.values) {
    if (value.role == Role::constant) value.owned_data();
  }
  std::ranges::for_each(model.graph.nodes, passes::own_subgraphs);
  return model;
}

Model load_with_origins(const ModelSource& source, Origins& origins) {
  const auto* path = std::get_if<std::filesystem::path>(&source);
  // A pipe can be read only once.
  const bool is_piped = path != nullptr && is_other(status_of(*path));
  Model model = is_piped ? Model() : owned(load_model(source));
  const Blob file = path != nullptr ? Blob::map(*path) : Blob(std::get<ByteSpan>(source));
  if (is_piped) model = owned(load_onnx(file.bytes()));
  origins = read_origins(file.bytes(), model.info);
  return model;
}

/// Saves in the metadata what only the exporter's records say about `weights`, because those
/// records are lost when the model is written.
void keep_origins(const training::Outline& outline, const std::vector<Weight>& weights,
                  ModelInfo& info) {
  std::map<ValueId, Weight::Verdict> guessed;
  for (const Weight& weight : find_weights(outline, {})) guessed[weight.id] = weight.verdict;
  std::map<std::string, bool> is_learned;
  for (const Weight& weight : weights) {
    const auto guess = guessed.find(weight.id);
    if (weight.is_statistic() || weight.verdict == Weight::Verdict::unsure ||
        (guess != guessed.end() && guess->second == weight.verdict))
      continue;
    is_learned[outline.graph.values[weight.id].name] = weight.verdict == Weight::Verdict::learned;
  }
  write_origins(is_learned, info.metadata);
}

}  // namespace

TrainingWeights::TrainingWeights(const TrainOptions& options, TrainingJob& job)
    : options_(options), job_(job), resumed_(weights_of_old_run(options, job)) {
  job.inference = load_with_origins(options.source(), origins_);
  Graph& graph = job.inference.graph;
  training::enter_inference_mode(graph);
  Graph separated = graph;
  training::separate_weights(separated);
  identify_model(job, separated);
  if (resumed_) {
    graph = std::move(separated);
    return;
  }
  training::undo_folding(graph, origins_);
  training::separate_weights(graph);
  training::lift_constants(graph);
}

void TrainingWeights::choose(Graph& net, const Strings& head, const std::vector<Type>& inputs,
                             Progress& progress) {
  training::WeightFlags flags = {options_.only, options_.freeze};
  if (!flags.only.empty()) flags.only.insert(flags.only.end(), head.begin(), head.end());
  for (const std::string& name : head) origins_.constants.erase(name);
  training::Outline outline = training::outline_of(net);
  const auto is_among = [&](const Strings& names, const Weight& weight) {
    return std::ranges::count(names, outline.graph.values[weight.id].name) > 0;
  };
  std::vector<Weight> weights = find_weights(outline, origins_);
  Strings& names = job_.problem.parameters;
  if (resumed_) {
    const bool has_flags = !flags.only.empty() || !flags.freeze.empty();
    require(!has_flags || could_choose(outline, weights, flags, *resumed_),
            "cannot resume from '{}': this differs from its run: which weights are trained; give "
            "the same --only and --freeze or none, or start anew in another folder",
            (options_.output / "checkpoint").string());
    std::erase_if(weights, [&](const Weight& weight) { return !is_among(*resumed_, weight); });
    names = *resumed_;
  } else {
    keep_origins(outline, weights, job_.inference.info);
    weights = choose_weights(outline, weights, flags, progress);
    for (const Weight& weight : weights)
      (weight.is_statistic() ? statistics_ : names).push_back(net.values[weight.id].name);
    identify_choice(job_, statistics_);
  }
  for (const std::string& name : head) {
    require(std::ranges::count(names, name) > 0,
            "--freeze names '{}', which is new and must be trained", name);
  }
  Index trained = 0;
  for (const Weight& weight : weights)
    trained += weight.is_statistic() ? 0 : outline.graph.values[weight.id].data.size();
  progress.note(format("training {} in {}", counted(trained, "weight"),
                       counted(std::ssize(names), "tensor")));

  std::erase_if(weights, [&](const Weight& w) { return !options_.reinit && !is_among(head, w); });
  if (weights.empty()) return;
  initialize(outline.graph, weights, inputs, with_texts({}, options_.settings).seed);
  std::copy_n(outline.graph.values.begin(), net.values.size(), net.values.begin());
}

}  // namespace skerry
