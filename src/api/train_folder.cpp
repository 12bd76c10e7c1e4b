// The folder of a run: who may write it, how a run resumes from it, and what ends up in it.

#include <algorithm>
#include <array>

#include "api/model_files.h"
#include "api/scaling.h"
#include "api/train_job.h"
#include "base/memory.h"
#include "base/text.h"
#include "formats/atomic_file.h"
#include "formats/folder_lock.h"
#include "formats/paths.h"
#include "train/fingerprint.h"

namespace skerry {
namespace {

namespace fs = std::filesystem;
using Texts = std::map<std::string, std::string>;

constexpr std::string_view setting_prefix = "skerry.setting.";
constexpr std::string_view identity_prefix = "skerry.identity.";

/// The position in the data, or the optimizer's state, means something else under others.
constexpr std::array<std::string_view, 5> lasting_settings = {"batch-size", "accumulate",
                                                              "optimizer", "seed", "shuffle"};

/// Throws if the run would replace what it was not asked to. Gives whether it resumes.
bool check_folder(const TrainOptions& options) {
  const fs::path& folder = options.output;
  std::error_code error;
  require(!folder.empty(), "training needs a folder for its results");
  require(!is_there(folder) || fs::is_directory(folder, error),
          "'{}' is a file; give a folder for the results", folder.string());
  require(!options.resume || !options.overwrite, "give --resume or --overwrite, but not both");
  if (is_there(folder / "checkpoint")) {
    require(options.resume || options.overwrite,
            "'{}' holds a run already; give --resume to go on with it, --overwrite to replace it, "
            "or another folder",
            folder.string());
    return options.resume;
  }
  for (const char* name : {"model.onnx", "report.json"}) {
    require(options.overwrite || !is_there(folder / name),
            "'{}' would be lost{}; give --overwrite, or another folder", (folder / name).string(),
            options.resume ? ", and there is no checkpoint to resume" : "");
  }
  return false;
}

Texts texts_in(const Checkpoint& checkpoint, std::string_view prefix) {
  Texts texts;
  for (const auto& [key, value] : checkpoint.properties) {
    const auto* text = std::get_if<std::string>(&value);
    if (text != nullptr && key.starts_with(prefix)) texts[key.substr(prefix.size())] = *text;
  }
  return texts;
}

/// What the user gave, over what the checkpoint has, over the defaults.
training::Settings settle(training::Settings settings, const Texts& stored, const Texts& given) {
  for (const Texts* texts : {&stored, &given}) {
    for (const auto& [name, text] : *texts) settings.set(name, text);
  }
  require(settings.optimizer.momentum == 0 ||
              settings.optimizer.kind == training::OptimizerSettings::Kind::sgd,
          "--momentum is for --optimizer sgd");
  return settings;
}

void compare_identity(const Texts& stored, const Texts& identity) {
  Strings others;
  for (const auto& [what, text] : identity) {
    if (!stored.contains(what) || stored.at(what) != text) others.push_back(what);
  }
  require(others.empty(),
          "this differs from its run: {}; give the same again, or start anew in another folder",
          join(others, "; "));
}

void compare_settings(const Texts& stored, const training::Settings& settings, Progress& progress) {
  const Texts now = settings.texts();
  Strings changes;
  for (const auto& [name, text] : stored) {
    if (now.at(name) == text || name == "checkpoint-seconds") continue;
    require(std::ranges::count(lasting_settings, name) == 0,
            "its run has --{} {}, not {}; give the same or leave it out, or start anew in another "
            "folder",
            name, text, now.at(name));
    if (name != "epochs" || settings.schedule != training::Settings::Schedule::constant)
      changes.push_back(format("--{} from {} to {}", name, text, now.at(name)));
  }
  if (!changes.empty())
    progress.warn(format("the run goes on with other settings: {}", join(changes)));
}

/// `job`'s loop, at the start or where the checkpoint at `path` left it.
void start(std::optional<training::Loop>& loop, training::Settings& settings, TrainingJob& job,
           const TrainOptions& options, const fs::path& path, Progress& progress) {
  if (path.empty()) {
    settings = settle(job.defaults, {}, options.settings);
    loop.emplace(std::move(job.problem), settings, options.threads);
    return;
  }
  const Checkpoint checkpoint = load_checkpoint(path);
  try {
    training::Loop::check_format(checkpoint);
    compare_identity(texts_in(checkpoint, identity_prefix), job.identity);
    const Texts stored = texts_in(checkpoint, setting_prefix);
    settings = settle(job.defaults, stored, options.settings);
    compare_settings(stored, settings, progress);
    loop.emplace(std::move(job.problem), settings, options.threads).restore(checkpoint);
  } catch (const Error& error) {
    fail("cannot resume from '{}': {}", path.string(), error.what());
  }
}

void write_report(TrainResult& result, const training::Loop& loop, const BoardMonitor& monitor) {
  result.board = monitor.report();
  result.epochs = loop.epochs();
  result.peak_memory_bytes = static_cast<Index>(peak_memory_bytes());
  AtomicFile file(result.output / "report.json");
  write_json(result, [&](std::string_view text) { file.write(text); });
  file.commit();
}

void write_model(Model model, const fs::path& path) {
  // As state, the weights keep their names and shapes.
  make_portable(model, false);
  sign(model.info);
  mark_unknown_scaling(model.info);
  save_onnx(model, path);
}

}  // namespace

TrainResult run_training(const TrainOptions& options, FunctionRef<TrainingJob()> make,
                         Progress& progress) {
  check_folder(options);
  const BoardMonitor monitor(options.board);
  TrainingJob job = make();
  const fs::path checkpoint_path = options.output / "checkpoint";
  check_output(options.output / "model.onnx", options.model);
  const FolderLock lock(options.output);
  const bool resumes = check_folder(options);
  if (options.resume && !resumes)
    progress.note("there is no checkpoint yet, so the run starts from the beginning");

  const training::Problem& problem = job.problem;
  job.identity["the loss"] = job.loss;
  job.identity["which weights are trained"] =
      training::Fingerprint().add(join(problem.parameters)).text();
  job.identity["the training data or its preprocessing"] =
      training::Fingerprint().add(*problem.train).text();
  TrainResult result = {.path = options.model,
                        .output = options.output,
                        .loss = job.loss,
                        .samples = problem.train->size(),
                        .test_samples = problem.test ? problem.test->size() : 0};
  std::optional<training::Loop> started;
  start(started, result.settings, job, options, resumes ? checkpoint_path : "", progress);
  training::Loop& loop = started.value();
  for (const training::Parameter& p : loop.learner().parameters())
    result.parameters.push_back({p.name, p.value.shape()});
  result.threads = loop.learner().engine_options().pool->threads();
  if (resumes) progress.note(format("resuming after {} updates", loop.updates()));

  std::optional<Index> saved;
  if (resumes) saved = loop.updates();
  const auto save = [&] {
    Checkpoint checkpoint = loop.checkpoint();
    for (const auto& [name, text] : result.settings.texts())
      checkpoint.properties[std::string(setting_prefix) + name] = text;
    for (const auto& [what, text] : job.identity)
      checkpoint.properties[std::string(identity_prefix) + what] = text;
    save_checkpoint(checkpoint, checkpoint_path);
    saved = loop.updates();
    if (loop.epochs().size() <= result.epochs.size()) return;
    write_report(result, loop, monitor);
    if (options.after_epoch) options.after_epoch(loop.epochs());
  };
  // Otherwise a kill before the first checkpoint would have --resume go on with the replaced run.
  if (!resumes && is_there(checkpoint_path)) save();
  try {
    loop.run(progress, save);
  } catch (...) {
    if (saved) {
      progress.note(format("'{}' holds the run after {} updates; --resume goes on from there",
                           checkpoint_path.string(), *saved));
    }
    throw;
  }
  write_model(std::move(job.inference), options.output / "model.onnx");
  write_report(result, loop, monitor);
  return result;
}

}  // namespace skerry
