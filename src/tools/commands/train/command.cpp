#include "tools/commands/train/command.h"

#include <algorithm>
#include <array>

#include "core/base/text.h"
#include "core/platform/files/atomic_file.h"
#include "core/platform/memory.h"
#include "tools/commands/common/batches.h"
#include "tools/commands/files/model_files.h"
#include "tools/commands/train/artifacts/files.h"
#include "tools/commands/train/job.h"
#include "tools/commands/train/output.h"
#include "train/model/fingerprint.h"

namespace skerry {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view setting_prefix = "skerry.setting.";

/// These cannot change when a run resumes: the saved position in the data, or the optimizer's
/// state, would mean something else.
constexpr std::array<std::string_view, 5> fixed_settings = {"batch-size", "accumulate", "optimizer",
                                                            "seed", "shuffle"};

SettingTexts texts_in(const Checkpoint& checkpoint, std::string_view prefix) {
  SettingTexts texts;
  for (const auto& [key, value] : checkpoint.properties) {
    const auto* text = std::get_if<std::string>(&value);
    if (text != nullptr && key.starts_with(prefix)) texts[key.substr(prefix.size())] = *text;
  }
  return texts;
}

/// The user's settings override the checkpoint's, which override the defaults.
training::LoopSettings merged_settings(training::LoopSettings settings, const SettingTexts& stored,
                                       const SettingTexts& given) {
  settings = with_texts(with_texts(settings, stored), given);
  require(settings.optimizer.momentum == 0 ||
              settings.optimizer.kind == training::OptimizerSettings::Kind::sgd,
          "--momentum is for --optimizer sgd");
  return settings;
}

void compare_identity(const SettingTexts& stored, const TrainingJob& job) {
  Strings others;
  for (const auto& [what, text] : job.identity) {
    if (job.unrecorded.contains(what)) continue;
    if (!stored.contains(what) || stored.at(what) != text) others.push_back(what);
  }
  require(others.empty(),
          "this differs from its run: {}; give the same again, or start anew in another folder",
          join(others, "; "));
}

void compare_settings(const SettingTexts& stored, const training::LoopSettings& settings,
                      Progress& progress) {
  const SettingTexts now = texts_of(settings);
  Strings changes;
  for (const auto& [name, text] : stored) {
    if (now.at(name) == text || name == "checkpoint-seconds") continue;
    require(std::ranges::count(fixed_settings, name) == 0,
            "its run has --{} {}, not {}; give the same or leave it out, or start anew in another "
            "folder",
            name, text, now.at(name));
    if (name != "epochs" || settings.schedule != training::LoopSettings::Schedule::constant)
      changes.push_back(format("--{} from {} to {}", name, text, now.at(name)));
  }
  if (!changes.empty())
    progress.warn(format("the run goes on with other settings: {}", join(changes)));
}

/// Makes the job's training loop. It resumes from the checkpoint at `path` unless that is empty.
void start(std::optional<training::TrainingLoop>& loop, training::LoopSettings& settings,
           TrainingJob& job, const TrainOptions& options, const ChosenBackend& backend,
           const fs::path& path, Progress& progress) {
  if (path.empty()) {
    settings = merged_settings(job.defaults, {}, options.settings);
    loop.emplace(std::move(job.problem), settings, options.threads, backend.device);
    return;
  }
  const Checkpoint checkpoint = load_checkpoint(path);
  try {
    training::TrainingLoop::check_format(checkpoint);
    compare_identity(texts_in(checkpoint, identity_prefix), job);
    const SettingTexts stored = texts_in(checkpoint, setting_prefix);
    settings = merged_settings(job.defaults, stored, options.settings);
    compare_settings(stored, settings, progress);
    loop.emplace(std::move(job.problem), settings, options.threads, backend.device)
        .restore(checkpoint);
  } catch (const Error& error) {
    fail("cannot resume from '{}': {}", path.string(), error.what());
  }
}

std::optional<double> peak_macs_of(const EngineOptions& options) {
  if (options.device) return std::nullopt;
  return measure_peak_macs(options.isa) * options.pool->threads();
}

void write_report(TrainResult& result, const training::TrainingLoop& loop,
                  const BoardMonitor& monitor, const fs::path& path) {
  const std::span<const Profile> profiles = loop.profiles();
  if (!profiles.empty()) {
    result.placement = placement_of(profiles[0].steps);
    if (result.profile) result.profile = break_down(profiles, result.profile->peak_macs);
  }
  result.board = monitor.report();
  result.epochs = loop.epochs();
  result.peak_memory_bytes = static_cast<Index>(peak_memory_bytes());
  write_file(path, json_text(result));
}

void write_model(Model model, const fs::path& path) {
  // As state, the weights keep their names and shapes.
  make_portable(model, false);
  sign(model.info);
  mark_unknown_scaling(model.info);
  save_onnx(model, path);
}

/// Whether a run has done well enough to overwrite an earlier one. A run that diverges at once
/// should not destroy it.
bool shows_promise(const std::vector<training::Epoch>& epochs, const Stopwatch& watch) {
  constexpr double trial_seconds = 60;
  return watch.seconds() >= trial_seconds ||
         (epochs.size() > 1 && epochs.back().train_loss < epochs.front().train_loss);
}

TrainingJob make_job(const TrainOptions& options, Progress& progress) {
  require(options.test_truth.empty() || !options.test_inputs.empty(),
          "--test-truth needs --test-data");
  if (names_artifacts(options.model)) return job_from_artifacts(options, progress);
  if (options.config.empty()) return job_from_model(options, progress);
  // The model is loaded so that a missing or foreign file gets its own error.
  fail(
      "--config is for the folder or zip of ONNX Runtime's training artifacts; for {}, give "
      "--data and --truth",
      load_model(options.source()).source);
}

}  // namespace

ChosenBackend open_training_backend(BackendChoice choice, Progress& progress) {
  if (choice.precision == Precision::fp16) {
    progress.warn("gradients would underflow in fp16, so tf32 takes its place");
    choice.precision = Precision::tf32;
  }
  return open_backend(choice, progress);
}

TrainResult train(const TrainOptions& options, Progress& progress) {
  TrainingOutput output(options);
  const BoardMonitor monitor(options.board);
  const ChosenBackend backend = open_training_backend(options.backend, progress);
  TrainingJob job = make_job(options, progress);
  const fs::path checkpoint_path = options.output / "checkpoint";
  output.take();
  const bool resumes = output.resumes();
  if (options.resume && !resumes)
    progress.note("there is no checkpoint yet, so the run starts from the beginning");

  const training::TrainingSetup& problem = job.problem;
  job.identity["the loss"] = job.loss;
  job.identity["which weights are trained"] =
      training::Fingerprint().add(join(problem.parameters)).text();
  job.identity["the training data or its preprocessing"] =
      training::Fingerprint().add(*problem.train).text();
  TrainResult result = {.path = options.model,
                        .output = options.output,
                        .loss = job.loss,
                        .samples = problem.train->size(),
                        .test_samples = problem.test ? problem.test->size() : 0,
                        .backend = backend};
  std::optional<training::TrainingLoop> started;
  start(started, result.settings, job, options, backend, resumes ? checkpoint_path : "", progress);
  training::TrainingLoop& loop = started.value();
  for (const training::Parameter& p : loop.learner().parameters(training::Access::describe))
    result.parameters.push_back({p.name, p.value.shape()});
  result.threads = loop.learner().engine_options().pool->threads();
  if (options.profile) {
    result.profile = {.peak_macs = peak_macs_of(loop.learner().engine_options())};
    loop.profile_updates(profiled_runs);
  }
  if (resumes) progress.note(format("resuming after {} updates", loop.updates()));

  std::optional<Index> saved;
  if (resumes) saved = loop.updates();
  const auto write_run = [&](const fs::path& drafts, bool with_model) {
    Checkpoint checkpoint = loop.checkpoint();
    for (const auto& [name, text] : texts_of(result.settings))
      checkpoint.properties[std::string(setting_prefix) + name] = text;
    for (const auto& [what, text] : job.identity)
      checkpoint.properties[std::string(identity_prefix) + what] = text;
    save_checkpoint(checkpoint, drafts / "checkpoint");
    if (with_model) write_model(job.inference, drafts / "model.onnx");
    if (!loop.epochs().empty()) write_report(result, loop, monitor, drafts / "report.json");
  };
  // A finished run that goes on keeps its model up to date.
  const bool has_model = resumes && output.has("model.onnx");
  const bool replaces = options.overwrite && (output.has("checkpoint") || output.has("model.onnx"));
  const Stopwatch watch;
  std::size_t epochs_told = 0;
  const auto save = [&] {
    if (saved || !replaces || shows_promise(loop.epochs(), watch)) {
      output.replace([&](const fs::path& drafts) { write_run(drafts, has_model); }, progress);
      saved = loop.updates();
    }
    const bool is_new = std::exchange(epochs_told, loop.epochs().size()) < loop.epochs().size();
    if (is_new && options.after_epoch) options.after_epoch(loop.epochs());
  };
  try {
    loop.run(progress, save);
  } catch (...) {
    if (saved) {
      progress.note(format("'{}' holds the run after {} updates; --resume goes on from there",
                           checkpoint_path.string(), *saved));
    } else if (replaces) {
      progress.note(format("'{}' still holds the earlier run", options.output.string()));
    }
    throw;
  }
  output.replace([&](const fs::path& drafts) { write_run(drafts, true); }, progress);
  return result;
}

}  // namespace skerry
