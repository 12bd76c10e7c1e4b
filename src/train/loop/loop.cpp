#include "train/loop/loop.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

#include "core/base/convert.h"
#include "core/base/interrupt.h"
#include "core/base/split_mix.h"
#include "core/base/stopwatch.h"
#include "train/autodiff/figures.h"

namespace skerry::training {
namespace {

/// Random choices of different kinds come from different streams of the seed.
enum Stream { order_stream, dropout_stream };

constexpr const char* advice = "give a lower --lr, or --clip 1";

bool is_finite(const Tensor& tensor) {
  return tensor.dtype() != DType::f32 ||
         std::ranges::all_of(tensor.values<float>(), [](float x) { return std::isfinite(x); });
}

/// Entry `position` of the permutation of `size` numbers that `key` chooses. It needs no table: a
/// Feistel network permutes the next power of four, and is applied until the result is in range.
Index shuffled(Index position, Index size, std::uint64_t key) {
  constexpr int rounds = 8;
  const auto half = (std::bit_width(static_cast<std::uint64_t>(size) | 8) + 1) / 2;
  const std::uint64_t mask = (std::uint64_t{1} << half) - 1;
  std::uint64_t x = position;
  do {
    for (int round = 0; round < rounds; ++round)
      x = (x & mask) << half | ((x >> half ^ split_mix(key, (x & mask) * rounds + round)) & mask);
  } while (x >= static_cast<std::uint64_t>(size));
  return static_cast<Index>(x);
}

Index pass_size(const BatchSource& data, const LoopSettings& settings) {
  return data.fixed_batch_size() > 0 ? data.fixed_batch_size() : settings.batch_size;
}

TrainingSetup with_figures(TrainingSetup setup) {
  if (!setup.scores) return setup;
  count_right_answers(setup.training, *setup.scores);
  if (setup.test) count_right_answers(setup.evaluation, *setup.scores);
  return setup;
}

/// Adds the steps of a later run to `profile`.
void append(Profile& profile, Profile later) {
  const auto earlier = static_cast<int>(profile.steps.size());
  for (StepProfile& step : later.steps) {
    for (int& source : step.reads) source += earlier;
    profile.steps.push_back(std::move(step));
  }
}

/// Adds one pass to `totals`, or throws if its loss is not finite.
void count_pass(EpochTotals& totals, const TrainingSetup& setup, const Batch& batch,
                const Tensors& outputs, std::span<const Index> samples, const BatchSource& data,
                Index epoch) {
  const double loss = to_doubles(outputs[0])[0];
  if (!std::isfinite(loss)) {
    const char* kind = &data == setup.train.get() ? "training" : "test";
    const std::string what = format("the {} loss became {} in epoch {}", kind,
                                    std::isnan(loss) ? "NaN" : "infinite", epoch);
    for (const Index sample : samples) {
      if (std::ranges::all_of(data.read_range(sample, 1), is_finite)) continue;
      throw Diverged(format("{}, since {} sample {} holds NaN or infinity; mend it or leave it out",
                            what, kind, sample));
    }
    throw Diverged(format("{}; {}", what, advice));
  }
  const Index count = std::ssize(samples);
  totals.samples += count;
  totals.loss += loss * static_cast<double>(count);
  if (!setup.scores) return;
  const Tensor& truth = batch.tensors.back();
  const Index answers = count * (truth.size() / truth.shape()[0]);
  const double accuracy = to_doubles(outputs[*setup.scores])[0] / static_cast<double>(answers);
  totals.accuracy += accuracy * static_cast<double>(count);
}

std::string figures_text(double loss, std::optional<double> accuracy) {
  return format("loss {:.4g}{}", loss,
                accuracy ? format(", accuracy {:.2f}%", 100 * *accuracy) : "");
}

}  // namespace

float LoopSettings::peak_rate() const {
  return rate.value_or(optimizer.kind == OptimizerSettings::Kind::sgd ? 0.01F : 0.001F);
}

float LoopSettings::rate_at(Index done, Index total) const {
  const auto ratio = [](Index a, Index b) {
    return static_cast<double>(a) / static_cast<double>(std::max<Index>(b, 1));
  };
  const double spent = ratio(done - warmup, total - warmup);
  const double factor = done < warmup                  ? ratio(done, warmup)
                        : schedule == Schedule::linear ? 1 - spent
                        : schedule == Schedule::cosine
                            ? (1 + std::cos(std::numbers::pi * spent)) / 2
                            : 1;
  return static_cast<float>(peak_rate() * factor);
}

TrainingLoop::TrainingLoop(TrainingSetup setup, const LoopSettings& settings, int threads,
                           std::shared_ptr<const Backend> device)
    : setup_(with_figures(std::move(setup))),
      settings_(settings),
      learner_(std::move(setup_.training), setup_.parameters, threads, std::move(device)),
      optimizer_(learner_, settings.optimizer) {
  if (const auto state = std::exchange(setup_.optimizer, {})) {
    take_optimizer(*state, false);
    earlier_updates_ = state->step;
  }
  const EngineOptions& options = learner_.engine_options();
  const auto feed = [&](std::optional<Feeder>& feeder, std::shared_ptr<const BatchSource>& source) {
    if (setup_.reads_slowly) source = read_in_parallel(source, options.pool);
    if (source) feeder.emplace(source, options.device.get(), pass_size(*source, settings_));
  };
  feed(train_feeder_, setup_.train);
  feed(test_feeder_, setup_.test);
  if (options.device) profile_updates(1);
}

float TrainingLoop::rate_of(Index update) const {
  const Index each = divide_up(setup_.train->size(), settings_.batch_size * settings_.accumulate);
  return settings_.rate_at(update, each * settings_.epochs);
}

/// Positions count the samples of the epoch under way.
Index TrainingLoop::end_of_update(Index position) const {
  const Index each = settings_.batch_size * settings_.accumulate;
  return std::min(position - position % each + each, setup_.train->size());
}

/// Empty at the end of the epoch.
Ints TrainingLoop::samples_of_pass(Index position) const {
  const Index size = setup_.train->size();
  const std::uint64_t order = split_mix(split_mix(settings_.seed, order_stream), epochs_.size());
  Ints samples(std::min(pass_size(*setup_.train, settings_), end_of_update(position) - position));
  for (Index& sample : samples)
    sample = settings_.shuffle ? shuffled(position++, size, order) : position++;
  return samples;
}

void TrainingLoop::update() {
  // An update changes weights and statistics in place, so an interrupt must wait for its end.
  const auto ignore = [] {};
  const InterruptScope uninterrupted(ignore);
  const Stopwatch stopwatch;
  const BatchSource& data = *setup_.train;
  const Index first = totals_.samples;
  const Index total = end_of_update(first) - first;
  const float rate = rate_of(updates());
  const std::uint64_t drops = split_mix(split_mix(settings_.seed, dropout_stream), updates());
  // Passes that accumulate share one graph, since each further one would hold its own activations.
  const bool is_one_graph =
      learner_.engine_options().device && end_of_update(0) <= pass_size(data, settings_);
  const bool is_timed = std::ssize(profiles_) < wanted_profiles_;
  Profile times;
  for (Index done = 0; done < total;) {
    const Ints samples = samples_of_pass(first + done);
    const Index count = std::ssize(samples);
    const Batch batch =
        train_feeder_->take(samples, [&] { return samples_of_pass(first + done + count); });
    const Pass pass = {.weight = static_cast<float>(count) / static_cast<float>(total),
                       .accumulates = done > 0,
                       .seed = static_cast<std::int64_t>(split_mix(drops, done))};
    Profile* const profile = done == 0 && is_timed ? &times : nullptr;
    is_mid_update_ = true;
    const Tensors outputs = is_one_graph ? optimizer_.step_on(batch, pass.seed, rate, profile)
                                         : learner_.differentiate(batch, pass, profile);
    count_pass(totals_, setup_, batch, outputs, samples, data, std::ssize(epochs_) + 1);
    done += count;
  }
  if (!is_one_graph) {
    Profile optimizer_times;
    optimizer_.step(rate, is_timed ? &optimizer_times : nullptr);
    append(times, std::move(optimizer_times));
  }
  is_mid_update_ = false;
  seconds_ += stopwatch.seconds();
  if (is_timed) keep_profile(std::move(times));
}

void TrainingLoop::keep_profile(Profile profile) {
  const auto are_alike = [](const StepProfile& a, const StepProfile& b) {
    return a.op == b.op && a.output_shape == b.output_shape;
  };
  if (profiles_.empty() || std::ranges::equal(profiles_[0].steps, profile.steps, are_alike)) {
    profiles_.push_back(std::move(profile));
  } else {
    --wanted_profiles_;
  }
}

/// After an update, which has shown what a step needs. A short batch and a test have arenas of
/// their own, and half of what is then left may go to data.
void TrainingLoop::load_onto_device(Feeder& feeder, Index reads, Progress& progress) {
  const Backend* device = learner_.engine_options().device.get();
  if (device == nullptr) return;
  std::size_t needed = profiles_.empty() ? 0 : 3 * profiles_[0].arena_bytes;
  // The weights, their gradients, two moments, and the frozen ones in each engine.
  for (const Value& value : learner_.model(Access::describe).graph.values)
    needed += 4 * value.data.byte_size();
  const Index room = (device->memory_bytes() - static_cast<Index>(needed)) / 2;
  loaded_bytes_ += feeder.load_all(room - loaded_bytes_, reads, progress);
}

Tensors TrainingLoop::run_test(const Batch& batch) {
  const EngineOptions& options = learner_.engine_options();
  const auto make = [&](std::span<const Tensor> /*examples*/) {
    Model model = setup_.evaluation;
    model.graph.updates.clear();
    // As constants, the weights are folded and packed once, and not for each batch. A device reads
    // them where they lie, which saves it a compilation and an upload after each epoch.
    for (Value& value : model.graph.values) {
      if (value.role == Role::state && !options.device) value.role = Role::constant;
    }
    return model;
  };
  if (batch.rows.has_value()) return gathering_testers_.run(batch, {}, options, make);
  if (!tester_) tester_.emplace(make({}), options);
  return tester_->run(batch.tensors);
}

EpochTotals TrainingLoop::evaluate(Progress& progress) {
  const BatchSource& data = *setup_.test;
  const auto samples_from = [&](Index first) {
    Ints samples(std::min(pass_size(data, settings_), data.size() - first));
    std::iota(samples.begin(), samples.end(), first);
    return samples;
  };
  EpochTotals totals;
  while (totals.samples < data.size()) {
    check_interrupt();
    progress.update("Testing", totals.samples, data.size());
    const Ints samples = samples_from(totals.samples);
    const Batch batch =
        test_feeder_->take(samples, [&] { return samples_from(samples.back() + 1); });
    count_pass(totals, setup_, batch, run_test(batch), samples, data, std::ssize(epochs_) + 1);
    if (samples[0] == 0)
      load_onto_device(*test_feeder_, (settings_.epochs - std::ssize(epochs_)) * data.size(),
                       progress);
  }
  progress.update("Testing", data.size(), data.size());
  if (!learner_.engine_options().device) tester_.reset();
  return totals;
}

void TrainingLoop::finish_epoch(Progress& progress) {
  const auto mean = [](double sum, const EpochTotals& of) {
    return sum / static_cast<double>(of.samples);
  };
  Epoch epoch = {.train_loss = mean(totals_.loss, totals_),
                 .train_seconds = seconds_,
                 .rate = rate_of(updates() - 1)};
  if (setup_.scores) epoch.train_accuracy = mean(totals_.accuracy, totals_);
  if (setup_.test) {
    const EpochTotals test = evaluate(progress);
    epoch.test_loss = mean(test.loss, test);
    if (setup_.scores) epoch.test_accuracy = mean(test.accuracy, test);
  }
  epochs_.push_back(epoch);
  totals_ = {};
  seconds_ = 0;
}

void TrainingLoop::check_weights() const {
  for (const Value& value : learner_.model(Access::read).graph.values) {
    if (value.role != Role::state || is_finite(value.data)) continue;
    throw Diverged(
        format("'{}' became NaN or infinite in epoch {}; check the data for those, or {}",
               value.name, epochs_.size() + 1, advice));
  }
}

void TrainingLoop::run(Progress& progress, FunctionRef<void()> save) {
  const Index size = setup_.train->size();
  Index saved_updates = updates();
  Stopwatch since_saved;
  bool is_first_update = true;
  const auto save_now = [&] {
    saved_updates = updates();
    check_weights();
    save();
    since_saved = {};
  };
  try {
    while (std::ssize(epochs_) < settings_.epochs) {
      const std::string task = format("Epoch {} of {}", epochs_.size() + 1, settings_.epochs);
      while (totals_.samples < size) {
        check_interrupt();
        progress.update(task, totals_.samples, size);
        update();
        if (std::exchange(is_first_update, false)) {
          const Stopwatch loading;
          const Index epochs_left = settings_.epochs - std::ssize(epochs_);
          load_onto_device(*train_feeder_, epochs_left * size - totals_.samples, progress);
          seconds_ += loading.seconds();
        }
        if (since_saved.seconds() >= settings_.checkpoint_seconds) save_now();
      }
      progress.update(task, size, size);
      check_weights();
      finish_epoch(progress);
      save_now();
      const Epoch& e = epochs_.back();
      progress.note(
          format("{}: {}{}; {:.1f} s", task, figures_text(e.train_loss, e.train_accuracy),
                 e.test_loss ? "; test " + figures_text(*e.test_loss, e.test_accuracy) : "",
                 e.train_seconds));
    }
  } catch (const Diverged&) {
    throw;
  } catch (...) {
    if (!is_mid_update_ && updates() > saved_updates) save_now();
    throw;
  }
}

}  // namespace skerry::training
