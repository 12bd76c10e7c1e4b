#pragma once

#include "core/base/batch_source.h"
#include "core/base/progress.h"
#include "train/artifacts/checkpoint.h"
#include "train/loop/settings.h"

namespace skerry::training {

/// What the loop trains, however it was made.
struct Problem {
  /// In training mode. Output 0 is the loss: the mean over the samples of a batch.
  Model training;

  /// With the same inputs and outputs, in inference mode. Its state is the same tensors.
  Model evaluation;

  Strings parameters;

  /// The output to measure accuracy on, against the last input. If that holds int64 classes, these
  /// are scores with the class on axis 1. If it holds float32 0s and 1s, they are logits.
  std::optional<std::size_t> scores;

  /// They give all inputs, the truth included. If they fix a batch size, then a batch runs as
  /// passes of that size whose gradients add up. `test` may be null.
  std::shared_ptr<const BatchSource> train;
  std::shared_ptr<const BatchSource> test;

  /// Constants that a checkpoint should list too, beside all state.
  std::vector<NamedTensor> frozen;

  /// What the optimizer starts from, if not from nothing. Moments that it lacks are zeros.
  std::optional<Checkpoint::Optimizer> optimizer;

  /// Whether a sample takes so long to read, as an image does, that all threads should.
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
struct Tally {
  Index samples = 0;
  double loss = 0;
  double accuracy = 0;
};

/// Trains for some epochs. The weights depend on the settings and the data, but not on the threads,
/// nor on where the run was interrupted.
class Loop {
 public:
  Loop(Problem problem, const Settings& settings, int threads,
       std::shared_ptr<const Backend> device = {});

  /// Trains until `settings.epochs` are finished. Calls `save` after each epoch, now and then
  /// within one, and before it passes on an interrupt: always between updates, and with finite
  /// weights. Throws if the loss is not finite.
  void run(Progress& progress, FunctionRef<void()> save);

  /// All state, the optimizer and the position in the data. It shares their tensors.
  Checkpoint checkpoint() const;

  /// Throws unless a loop of this version wrote it.
  static void check_format(const Checkpoint& checkpoint);

  /// Takes what `checkpoint` gave for the same problem.
  void restore(const Checkpoint& checkpoint);

  const std::vector<Epoch>& epochs() const { return epochs_; }
  const Learner& learner() const { return learner_; }
  /// Of this run, and so without those that `Problem::optimizer` had made.
  Index updates() const { return optimizer_.steps - earlier_updates_; }

 private:
  void take_optimizer(const Checkpoint::Optimizer& state, bool is_whole);
  void update();
  Tally evaluate(Progress& progress) const;
  void finish_epoch(Progress& progress);
  void check_weights() const;
  float rate_of(Index update) const;

  Problem problem_;
  Settings settings_;
  Learner learner_;
  Optimizer optimizer_;
  Index earlier_updates_ = 0;

  std::vector<Epoch> epochs_;
  Tally tally_;  // Of the epoch under way
  double seconds_ = 0;
  bool is_torn_ = false;  // An update is half done
};

/// The loss or the weights are no longer finite.
class Diverged : public Error {
 public:
  using Error::Error;
};

}  // namespace skerry::training
