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

/// The fraction of right answers among the first `count` samples. Any later rows only pad the
/// batch.
double accuracy_of(const Tensor& output, const Tensor& truth, Index count) {
  const Tensor scores = converted(output, DType::f32);
  const std::span<const float> x = scores.values<float>();
  const Index places = truth.size() / truth.shape()[0];
  Index right = 0;
  if (truth.dtype() == DType::f32) {
    const std::span<const float> wanted = truth.values<float>();
    for (Index i = 0; i < count * places; ++i) right += (x[i] > 0) == (wanted[i] > 0.5F) ? 1 : 0;
  } else {
    const Index classes = scores.shape()[1];
    const Ints wanted = to_ints(truth);
    for (Index i = 0; i < count * places; ++i) {
      const float* first = &x[i / places * classes * places + i % places];
      Index best = 0;
      for (Index c = 1; c < classes; ++c)
        best = first[c * places] > first[best * places] ? c : best;
      right += best == wanted[i] ? 1 : 0;
    }
  }
  return static_cast<double>(right) / static_cast<double>(count * places);
}

/// Adds one pass to `totals`, or throws if its loss is not finite.
void count_pass(EpochTotals& totals, const TrainingSetup& setup, const Tensors& inputs,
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
  if (setup.scores) {
    totals.accuracy +=
        accuracy_of(outputs[*setup.scores], inputs.back(), count) * static_cast<double>(count);
  }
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
    : setup_(std::move(setup)),
      settings_(settings),
      learner_(std::move(setup_.training), setup_.parameters, threads, std::move(device)),
      optimizer_(learner_, settings.optimizer) {
  if (const auto state = std::exchange(setup_.optimizer, {})) {
    take_optimizer(*state, false);
    earlier_updates_ = state->step;
  }
  if (!setup_.reads_slowly) return;
  for (auto* source : {&setup_.train, &setup_.test})
    *source = read_in_parallel(*source, learner_.engine_options().pool);
}

float TrainingLoop::rate_of(Index update) const {
  const Index each = divide_up(setup_.train->size(), settings_.batch_size * settings_.accumulate);
  return settings_.rate_at(update, each * settings_.epochs);
}

void TrainingLoop::update() {
  // An update changes weights and statistics in place, so an interrupt must wait for its end.
  const auto ignore = [] {};
  const InterruptScope uninterrupted(ignore);
  const Stopwatch stopwatch;
  const BatchSource& data = *setup_.train;
  const Index first = totals_.samples;
  const Index total = std::min(settings_.batch_size * settings_.accumulate, data.size() - first);
  const std::uint64_t order = split_mix(split_mix(settings_.seed, order_stream), epochs_.size());
  const std::uint64_t drops = split_mix(split_mix(settings_.seed, dropout_stream), updates());
  for (Index done = 0; done < total;) {
    Ints samples(std::min(pass_size(data, settings_), total - done));
    for (Index at = first + done; Index & sample : samples)
      sample = settings_.shuffle ? shuffled(at++, data.size(), order) : at++;
    const Tensors inputs = data.read(samples);
    is_mid_update_ = true;
    const Tensors outputs = learner_.differentiate(
        inputs, {.weight = static_cast<float>(samples.size()) / static_cast<float>(total),
                 .accumulates = done > 0,
                 .seed = static_cast<std::int64_t>(split_mix(drops, done))});
    count_pass(totals_, setup_, inputs, outputs, samples, data, std::ssize(epochs_) + 1);
    done += std::ssize(samples);
  }
  optimizer_.step(rate_of(updates()));
  is_mid_update_ = false;
  seconds_ += stopwatch.seconds();
}

EpochTotals TrainingLoop::evaluate(Progress& progress) const {
  // As constants, the weights are folded and packed once, and not for each batch.
  learner_.engine_options().shared_state->move_to_host();
  Model model = setup_.evaluation;
  for (Value& value : model.graph.values) {
    if (value.role == Role::state) value.role = Role::constant;
  }
  model.graph.updates.clear();
  const Engine engine(std::move(model), learner_.engine_options());
  const BatchSource& data = *setup_.test;
  EpochTotals totals;
  while (totals.samples < data.size()) {
    check_interrupt();
    progress.update("Testing", totals.samples, data.size());
    Ints samples(std::min(pass_size(data, settings_), data.size() - totals.samples));
    std::iota(samples.begin(), samples.end(), totals.samples);
    const Tensors inputs = data.read(samples);
    count_pass(totals, setup_, inputs, engine.run(inputs), samples, data, std::ssize(epochs_) + 1);
  }
  progress.update("Testing", data.size(), data.size());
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
  for (const Value& value : learner_.model().graph.values) {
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
