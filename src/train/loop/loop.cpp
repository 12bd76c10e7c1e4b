#include "train/loop/loop.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/base/convert.h"
#include "core/base/interrupt.h"
#include "core/base/stopwatch.h"
#include "train/loop/parallel_source.h"
#include "train/loop/shuffle.h"

namespace skerry::training {
namespace {

/// Random choices of different kinds come from different streams of the seed.
enum Stream { order_stream, dropout_stream };

constexpr const char* cure = "give a lower --lr, or --clip 1";

bool is_finite(const Tensor& tensor) {
  return tensor.dtype() != DType::f32 ||
         std::ranges::all_of(tensor.values<float>(), [](float x) { return std::isfinite(x); });
}

Index pass_size(const BatchSource& data, const Settings& settings) {
  return data.fixed_batch_size() > 0 ? data.fixed_batch_size() : settings.batch_size;
}

/// The share of right answers among the first `count` samples. Rows after those only fill a batch.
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

/// Adds one pass to `tally`, or throws if its loss is not finite.
void count_pass(Tally& tally, const Problem& problem, const Tensors& inputs, const Tensors& outputs,
                std::span<const Index> samples, const BatchSource& data, Index epoch) {
  const double loss = to_doubles(outputs[0])[0];
  if (!std::isfinite(loss)) {
    const char* kind = &data == problem.train.get() ? "training" : "test";
    const std::string what = format("the {} loss became {} in epoch {}", kind,
                                    std::isnan(loss) ? "NaN" : "infinite", epoch);
    for (const Index sample : samples) {
      if (std::ranges::all_of(data.read_range(sample, 1), is_finite)) continue;
      throw Diverged(format("{}, since {} sample {} holds NaN or infinity; mend it or leave it out",
                            what, kind, sample));
    }
    throw Diverged(format("{}; {}", what, cure));
  }
  const Index count = std::ssize(samples);
  tally.samples += count;
  tally.loss += loss * static_cast<double>(count);
  if (problem.scores) {
    tally.accuracy +=
        accuracy_of(outputs[*problem.scores], inputs.back(), count) * static_cast<double>(count);
  }
}

std::string figures_text(double loss, std::optional<double> accuracy) {
  return format("loss {:.4g}{}", loss,
                accuracy ? format(", accuracy {:.2f}%", 100 * *accuracy) : "");
}

}  // namespace

Loop::Loop(Problem problem, const Settings& settings, int threads,
           std::shared_ptr<const Backend> device)
    : problem_(std::move(problem)),
      settings_(settings),
      learner_(std::move(problem_.training), problem_.parameters, threads, std::move(device)),
      optimizer_(learner_, settings.optimizer) {
  if (const auto state = std::exchange(problem_.optimizer, {})) {
    take_optimizer(*state, false);
    earlier_updates_ = state->step;
  }
  if (!problem_.reads_slowly) return;
  for (auto* source : {&problem_.train, &problem_.test})
    *source = read_in_parallel(*source, learner_.engine_options().pool);
}

float Loop::rate_of(Index update) const {
  const Index each = divide_up(problem_.train->size(), settings_.batch_size * settings_.accumulate);
  return settings_.rate_at(update, each * settings_.epochs);
}

void Loop::update() {
  // Weights and statistics change as it goes, so it must not be cut short.
  const auto carry_on = [] {};
  const InterruptScope uninterrupted(carry_on);
  const Stopwatch stopwatch;
  const BatchSource& data = *problem_.train;
  const Index first = tally_.samples;
  const Index total = std::min(settings_.batch_size * settings_.accumulate, data.size() - first);
  const std::uint64_t order = split_mix(split_mix(settings_.seed, order_stream), epochs_.size());
  const std::uint64_t drops = split_mix(split_mix(settings_.seed, dropout_stream), updates());
  for (Index done = 0; done < total;) {
    Ints samples(std::min(pass_size(data, settings_), total - done));
    for (Index at = first + done; Index & sample : samples)
      sample = settings_.shuffle ? shuffled(at++, data.size(), order) : at++;
    const Tensors inputs = data.read(samples);
    is_torn_ = true;
    const Tensors outputs = learner_.differentiate(
        inputs, {.weight = static_cast<float>(samples.size()) / static_cast<float>(total),
                 .accumulates = done > 0,
                 .seed = static_cast<std::int64_t>(split_mix(drops, done))});
    count_pass(tally_, problem_, inputs, outputs, samples, data, std::ssize(epochs_) + 1);
    done += std::ssize(samples);
  }
  optimizer_.step(rate_of(updates()));
  is_torn_ = false;
  seconds_ += stopwatch.seconds();
}

Tally Loop::evaluate(Progress& progress) const {
  // As constants, the weights are folded and packed once, and not for each batch.
  learner_.engine_options().shared_state->move_to_host();
  Model model = problem_.evaluation;
  for (Value& value : model.graph.values) {
    if (value.role == Role::state) value.role = Role::constant;
  }
  model.graph.updates.clear();
  const Engine engine(std::move(model), learner_.engine_options());
  const BatchSource& data = *problem_.test;
  Tally tally;
  while (tally.samples < data.size()) {
    check_interrupt();
    progress.update("Testing", tally.samples, data.size());
    Ints samples(std::min(pass_size(data, settings_), data.size() - tally.samples));
    std::iota(samples.begin(), samples.end(), tally.samples);
    const Tensors inputs = data.read(samples);
    count_pass(tally, problem_, inputs, engine.run(inputs), samples, data, std::ssize(epochs_) + 1);
  }
  progress.update("Testing", data.size(), data.size());
  return tally;
}

void Loop::finish_epoch(Progress& progress) {
  const auto mean = [](double sum, const Tally& of) {
    return sum / static_cast<double>(of.samples);
  };
  Epoch epoch = {.train_loss = mean(tally_.loss, tally_),
                 .train_seconds = seconds_,
                 .rate = rate_of(updates() - 1)};
  if (problem_.scores) epoch.train_accuracy = mean(tally_.accuracy, tally_);
  if (problem_.test) {
    const Tally test = evaluate(progress);
    epoch.test_loss = mean(test.loss, test);
    if (problem_.scores) epoch.test_accuracy = mean(test.accuracy, test);
  }
  epochs_.push_back(epoch);
  tally_ = {};
  seconds_ = 0;
}

void Loop::check_weights() const {
  for (const Value& value : learner_.model().graph.values) {
    if (value.role != Role::state || is_finite(value.data)) continue;
    throw Diverged(
        format("'{}' became NaN or infinite in epoch {}; check the data for those, or {}",
               value.name, epochs_.size() + 1, cure));
  }
}

void Loop::run(Progress& progress, FunctionRef<void()> save) {
  const Index size = problem_.train->size();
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
      while (tally_.samples < size) {
        check_interrupt();
        progress.update(task, tally_.samples, size);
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
    if (!is_torn_ && updates() > saved_updates) save_now();
    throw;
  }
}

}  // namespace skerry::training
