#pragma once

#include <algorithm>

#include "core/base/batch_source.h"
#include "core/base/progress.h"
#include "core/platform/thread_pool.h"
#include "train/artifacts/checkpoint.h"
#include "train/loop/feeder.h"
#include "train/optimizers/optimizer.h"

namespace skerry::training {

/// How the loop runs.
struct LoopSettings {
  enum class Schedule { constant, linear, cosine };

  Index epochs = 10;
  Index batch_size = 32;
  Index accumulate = 1;  ///< Batches to one update
  OptimizerSettings optimizer;
  std::optional<float> rate;  ///< By default 0.001 for AdamW, and 0.01 for SGD
  Schedule schedule = Schedule::constant;
  Index warmup = 0;  ///< Updates
  Index seed = 0;
  bool shuffle = true;
  float checkpoint_seconds = 60;  ///< Within an epoch

  float peak_rate() const;

  /// For the update that follows `done` others, of `total`.
  float rate_at(Index done, Index total) const;
};

/// The models and data that the loop trains, whether they come from a model's file or from
/// artifacts.
struct TrainingSetup {
  /// In training mode. Output 0 is the loss: the mean over the samples of a batch.
  Model training;

  /// With the same inputs and outputs, in inference mode. Its state is the same tensors.
  Model evaluation;

  Strings parameters;

  /// The output whose accuracy is measured against the last input, as `count_right_answers` does.
  std::optional<std::size_t> scores;

  /// They give all inputs, including the labels. If a source fixes the batch size, a larger batch
  /// runs as several passes whose gradients add up. `test` may be null.
  std::shared_ptr<const BatchSource> train;
  std::shared_ptr<const BatchSource> test;

  /// Constants that a checkpoint should list too, beside all state.
  std::vector<NamedTensor> frozen;

  /// The optimizer's first state, if there is one. Moments that it lacks start as zeros.
  std::optional<Checkpoint::Optimizer> optimizer;

  /// Whether samples take so long to read, as images do, that all threads should share the work.
  bool reads_slowly = false;
};

struct Epoch {
  double train_loss = 0;
  std::optional<double> train_accuracy;
  std::optional<double> test_loss;
  std::optional<double> test_accuracy;
  double train_seconds = 0;
  double rate = 0;  ///< Of its last update
};

/// Sums over the samples of a pass through the data.
struct EpochTotals {
  Index samples = 0;
  double loss = 0;
  double accuracy = 0;
};

/// Trains for some epochs. The weights depend on the settings and the data, but not on the threads,
/// on where the run was interrupted, or on how the data reaches a device.
class TrainingLoop {
 public:
  TrainingLoop(TrainingSetup setup, const LoopSettings& settings, int threads,
               std::shared_ptr<const Backend> device = {});

  /// Trains until `settings.epochs` are finished. It calls `save` after each epoch, at intervals
  /// within one, and before it passes on an interrupt. That always happens between updates, and
  /// with finite weights. Throws `Diverged` if the loss is not finite.
  void run(Progress& progress, FunctionRef<void()> save);

  /// All state, the optimizer and the position in the data. It shares their tensors.
  Checkpoint checkpoint() const;

  /// Throws unless a loop of this version wrote it.
  static void check_format(const Checkpoint& checkpoint);

  /// Continues from what `checkpoint` gave for the same setup.
  void restore(const Checkpoint& checkpoint);

  const std::vector<Epoch>& epochs() const { return epochs_; }
  const Learner& learner() const { return learner_; }
  /// The updates of this run, without those that the optimizer's first state already counted.
  Index updates() const { return optimizer_.steps - earlier_updates_; }

  /// Has the first `count` updates time their steps. That does not change the weights. On a
  /// device, the first update is timed in any case.
  void profile_updates(Index count) { wanted_profiles_ = std::max(wanted_profiles_, count); }

  /// Each has the first pass of an update and the optimizer's steps, for batches of one size.
  std::span<const Profile> profiles() const { return profiles_; }

 private:
  void take_optimizer(const Checkpoint::Optimizer& state, bool needs_all);
  Index end_of_update(Index position) const;
  Ints samples_of_pass(Index position) const;
  void update();
  void keep_profile(Profile profile);
  void load_onto_device(Feeder& feeder, Index reads, Progress& progress);
  Tensors run_test(const Batch& batch);
  EpochTotals evaluate(Progress& progress);
  void finish_epoch(Progress& progress);
  void check_weights() const;
  float rate_of(Index update) const;

  TrainingSetup setup_;
  LoopSettings settings_;
  Learner learner_;
  Optimizer optimizer_;
  Index earlier_updates_ = 0;

  std::optional<Feeder> train_feeder_;
  std::optional<Feeder> test_feeder_;
  Index loaded_bytes_ = 0;  // Of the sets that lie on the device

  std::optional<Engine> tester_;  // For batches on the host, whose shapes may vary
  BatchEngines gathering_testers_;

  Index wanted_profiles_ = 0;
  std::vector<Profile> profiles_;

  std::vector<Epoch> epochs_;
  EpochTotals totals_;  // Of the epoch under way
  double seconds_ = 0;
  bool is_mid_update_ = false;  // An update is half done
};

/// The loss or the weights are no longer finite.
class Diverged : public Error {
 public:
  using Error::Error;
};

/// Gives the same batches as `source`, but reads their samples on all threads of `pool`, which pays
/// for images. Gives `source` itself if that is null or fixes the batch size.
std::shared_ptr<const BatchSource> read_in_parallel(std::shared_ptr<const BatchSource> source,
                                                    std::shared_ptr<ThreadPool> pool);

}  // namespace skerry::training
