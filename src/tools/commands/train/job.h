#pragma once

// `train` first makes a job, from a plain model or from ONNX Runtime's artifacts, and then runs it.

#include <set>

#include "core/onnx/origins.h"
#include "tools/commands/scoring/task.h"
#include "tools/commands/train/command.h"

namespace skerry {

struct TrainingJob {
  training::TrainingSetup problem;

  /// The settings that apply unless the user or a resumed checkpoint gives others.
  training::LoopSettings defaults;

  /// To be saved as `model.onnx`, once it is made portable. Its state is the problem's tensors.
  Model inference;

  std::string loss;  ///< Its name, for the report

  /// Fingerprints of what must be unchanged for a run to resume. Each key names its subject in the
  /// error message, such as "the model". The settings, the parameters' names and some samples are
  /// always compared too.
  std::map<std::string, std::string> identity;

  /// The keys of `identity` that the resumed checkpoint is too old to hold.
  std::set<std::string> unrecorded;
};

/// From a plain ONNX model.
TrainingJob job_from_model(const TrainOptions& options, Progress& progress);

/// From ONNX Runtime's training artifacts, which `options.model` names.
TrainingJob job_from_artifacts(const TrainOptions& options, Progress& progress);

/// Chooses the loss, the form of the truth and the classes, from the flags, the model and the data.
LearningTask find_task(const TrainOptions& options, const ModelInfo& model, const Dataset& data,
                       const training::OutputForm& form, const AxisHints& hints,
                       Progress& progress);

// Fingerprints of a run's model and data, which a checkpoint must match to be resumed. Checkpoints
// of Skerry 0.1 hold only some of them.

/// The prefix of the checkpoint properties that hold `TrainingJob::identity`.
inline constexpr std::string_view identity_prefix = "skerry.identity.";

void identify_model(TrainingJob& job, const Graph& graph);

/// Reads all of `sources` once. A null one is passed over.
void identify_samples(TrainingJob& job, std::initializer_list<const BatchSource*> sources);

/// The same for samples that are one image file each. It hashes the files, which is far faster than
/// decoding them.
void identify_pictures(TrainingJob& job, const Dataset& pictures, const BatchSource* truth);

/// Records the run's further choices, `more`. Skerry 0.1 chose weights by other rules and wrote no
/// such entry, which is how its runs are recognized.
void identify_choice(TrainingJob& job, const Strings& more);

/// If `options` resume a run that Skerry 0.1 began, returns the names of the weights that it
/// trains, so that it goes on as it began. Adds the keys that its checkpoint lacks to
/// `job.unrecorded`.
std::optional<Strings> weights_of_old_run(const TrainOptions& options, TrainingJob& job);

/// Opens the data for a model with one output, and runs the model to learn whether it has a batch
/// axis.
class TrainingInputs {
 public:
  TrainingInputs(const TrainOptions& options, const Model& model, Progress& progress);

  const std::shared_ptr<const Dataset>& data() const { return data_; }

  /// Other files, read in the same way.
  std::shared_ptr<const Dataset> open(const DataPaths& files) const;

  /// Whether the first axis of the inputs and the output counts samples. Else a run is one sample.
  bool by_rows() const { return by_rows_; }

  /// The inputs of one run of the model as it was exported.
  const Tensors& example() const { return example_; }
  const Tensor& example_output() const { return output_; }

  /// Runs the example again, after a change to the model.
  void rerun(const Model& model);

  /// Rewrites `model` to take any batch size and returns 0, if that is possible. Otherwise it
  /// returns the batch size that the model takes. It may replace `data()`.
  Index open_batch_axis(Model& model, Progress& progress);

 private:
  Engine compile(const Model& model) const;
  Tensors read_rows(Index first, Index count) const;
  bool keeps_rows_apart(const Engine& engine, Index rows) const;
  bool agrees(const Model& model, const Model& opened) const;

  const TrainOptions& options_;
  ModelInfo info_;  // As the data is read
  ScalingFallback fallback_;
  bool by_rows_ = true;
  Index rows_ = 1;
  std::shared_ptr<const Dataset> data_;
  Tensors example_;
  Tensor output_;
};

/// How pixels are scaled if nothing says so. Weights that start afresh can learn any scaling.
ScalingFallback training_fallback(const TrainOptions& options, const ModelInfo& model);

// Loads a plain model for training, and decides which of its constants change.

class TrainingWeights {
 public:
  /// Loads `job.inference`, with weights that can each move alone, and notes its identity.
  TrainingWeights(const TrainOptions& options, TrainingJob& job);

  /// Sets the parameters of the job's problem among the constants of `net`, and gives fresh values
  /// to those that need them. `head` names the weights of a new head, and `net` runs on `inputs`.
  void choose(Graph& net, const Strings& head, const std::vector<Type>& inputs, Progress& progress);

  /// The running statistics that are to follow the data, after `choose`.
  const Strings& statistics() const { return statistics_; }

 private:
  const TrainOptions& options_;
  TrainingJob& job_;
  Origins origins_;
  std::optional<Strings> resumed_;  // What a run of Skerry 0.1 trains
  Strings statistics_;
};

}  // namespace skerry
