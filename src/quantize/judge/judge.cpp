#include "quantize/judge/judge.h"

#include <algorithm>
#include <cmath>

#include "core/base/convert.h"
#include "core/base/interrupt.h"
#include "quantize/export/qdq.h"

namespace skerry::quantization {
namespace {

// What a standard learns from.
constexpr Index most_examples = 128;
constexpr std::size_t most_example_bytes = std::size_t{32} << 20;

/// The best class of each sample, or nothing if `scores` is not a row of them for each.
Ints classes_of(const Tensor& scores, Index samples) {
  if (scores.dtype() != DType::f32 || scores.size() % samples != 0) return {};
  const Index classes = scores.size() / samples;
  if (classes < 2 || std::ranges::count(scores.shape(), classes) == 0) return {};
  Ints best;
  for (Index i = 0; i < samples; ++i) {
    const auto row = scores.values<float>().subspan(i * classes, classes);
    best.push_back(std::ranges::max_element(row) - row.begin());
  }
  return best;
}

}  // namespace

void Powers::add(const Tensor& expected, const Tensor& actual) {
  if (expected.dtype() != DType::f32) return;
  const auto x = expected.values<float>();
  // Where a shape depends on values, as after a threshold, what is missing counts as error.
  const auto y = actual.shape() == expected.shape() ? actual.values<float>() : x.first(0);
  Powers sum;
  for (std::size_t i = 0; i < x.size(); ++i) {
    if (!std::isfinite(x[i])) continue;
    const double value = x[i];
    const bool is_finite = i >= y.size() || std::isfinite(y[i]);
    const double error = i < y.size() && is_finite ? y[i] - value : value;
    is_lost = is_lost || !is_finite;
    sum.signal += value * value;
    sum.noise += error * error;
  }
  signal += sum.signal;
  noise += sum.noise;
}

double Powers::ratio() const {
  const double ratio = signal > 0 ? noise / signal : noise > 0 ? 1 : 0;
  return is_lost ? std::max(ratio, 1.0) : ratio;
}

double to_snr_db(double noise_ratio) {
  return std::min(0 - 10 * std::log10(noise_ratio), exact_snr_db);
}

double Errors::noise() const {
  double sum = 0;
  for (const Powers& output : outputs) sum += output.ratio() / std::ssize(outputs);
  return sum;
}

double Errors::worst_snr_db() const {
  double worst = 0;
  for (const Powers& output : outputs) worst = std::max(worst, output.ratio());
  return to_snr_db(worst);
}

double Errors::accuracy_loss() const {
  return static_cast<double>(float_right - right) / std::max<double>(classified, 1);
}

Standard::Standard(const Job& job, const Network& network, const Observations& seen) {
  const std::vector<Watched> watched = watched_values(network, seen);
  for (const Watched& value : watched) ids.push_back(value.id);
  if (ids.empty()) return;
  const auto engine = job.probe(network.current(), ids);
  std::vector<Tensors> examples(ids.size());
  std::size_t bytes = 0;
  const auto add = [&](const Job::Batch& batch) {
    const Tensors results = engine->run(batch.inputs);
    for (std::size_t i = 0; i < ids.size(); ++i) {
      examples[i].push_back(results[i].has_value() ? results[i] : Tensor(DType::f32, {0}));
      bytes += results[i].byte_size();
    }
  };
  job.for_batches("", job.calibrating(1), add);
  const auto fitting = static_cast<Index>(most_example_bytes / std::max<std::size_t>(bytes, 1));
  examples.assign(ids.size(), {});
  job.for_batches("", job.all(std::clamp<Index>(fitting, 2, most_examples)), add);
  for (std::size_t i = 0; i < ids.size(); ++i) yardsticks.emplace_back(examples[i], watched[i]);
}

Judge::Judge(const Job& job, const Network& reference, ValueIds outputs, const Standard* standard,
             Ints batches, std::size_t memory)
    : job_(job),
      outputs_(outputs.size()),
      ids_(std::move(outputs)),
      standard_(standard),
      batches_(std::move(batches)),
      memory_(memory) {
  if (standard != nullptr) ids_.insert(ids_.end(), standard->ids.begin(), standard->ids.end());
  for (const auto& [input, output] : job.samples.stream.links)
    ids_.push_back(reference.graph.outputs[output]);
  reference_ = job.probe(reference.current(), ids_);
}

Tensors Judge::expected(const Job::Batch& batch) {
  if (const auto found = kept_.find(batch.first); found != kept_.end()) return found->second;
  Tensors outputs = reference_->run(batch.inputs);
  constexpr std::size_t overhead = 512;
  for (const Tensor& output : outputs) kept_bytes_ += output.byte_size() + overhead;
  if (kept_bytes_ <= memory_) kept_[batch.first] = outputs;
  return outputs;
}

void Judge::classify(const Job::Batch& batch, const Tensor& wanted, const Tensor& got,
                     Errors& errors) const {
  const std::span<const Index> truth = job_.samples.truth;
  const Ints before = classes_of(wanted, job_.batch_size());
  const Ints after = classes_of(got, job_.batch_size());
  if (before.empty() || after.empty()) {
    return require(truth.empty(),
                   "a truth needs a first output with a score for each class, but that is {}; "
                   "leave the truth out, and judge by signal to noise",
                   type_text(wanted));
  }
  for (Index i = 0; i < batch.count; ++i) {
    ++errors.classified;
    errors.agreed += before[i] == after[i] ? 1 : 0;
    if (truth.empty()) continue;
    errors.float_right += before[i] == truth[batch.first + i] ? 1 : 0;
    errors.right += after[i] == truth[batch.first + i] ? 1 : 0;
  }
}

void Judge::add(std::vector<Tally>& tallies, const Tensors& wanted, const Tensors& got) const {
  for (std::size_t i = 0; i < tallies.size(); ++i) {
    if (wanted[outputs_ + i].has_value())
      tallies[i].add(standard_->yardsticks[i].compare(wanted[outputs_ + i], got[outputs_ + i]));
  }
}

std::vector<Tally> Judge::follow_stream(const Engine& engine) {
  constexpr Index frames_a_batch = 8;
  const auto& [frames, links] = job_.samples.stream;
  std::vector<Tally> tallies(standard_ == nullptr ? 0 : standard_->ids.size());
  if (frames == nullptr || tallies.empty()) return tallies;
  Tensors got;
  for (Index i = 0; i < std::min(frames->size(), frames_a_batch * std::ssize(batches_)); ++i) {
    check_interrupt();
    Job::Batch frame = {-1 - i, 1, frames->read_range(i, 1), false};
    const Tensors wanted = expected(frame);
    for (std::size_t k = 0; k < links.size() && i > 0; ++k)
      frame.inputs[links[k].first] = got[got.size() - links.size() + k];
    got = engine.run(frame.inputs);
    add(tallies, wanted, got);
  }
  return tallies;
}

Errors Judge::operator()(const Recipe& recipe, std::string_view task) {
  QdqGraph qdq = write_qdq(recipe);
  ValueIds results;
  for (const ValueId id : ids_) results.push_back(qdq.given[id]);
  const auto engine = job_.probe(std::move(qdq.graph), results);
  Errors errors{.outputs = std::vector<Powers>(outputs_)};
  const std::vector<Tally> streamed = follow_stream(*engine);
  std::vector<Tally> all(streamed.size());
  std::vector<Tally> held_out(all.size());
  job_.for_batches(task, batches_, [&](const Job::Batch& batch) {
    const Tensors wanted = expected(batch);
    const Tensors got = engine->run(batch.inputs);
    for (std::size_t i = 0; i < outputs_; ++i) errors.outputs[i].add(wanted[i], got[i]);
    if (outputs_ > 0) classify(batch, wanted[0], got[0], errors);
    add(batch.is_held_out ? held_out : all, wanted, got);
  });
  for (std::size_t i = 0; i < all.size(); ++i) {
    const Yardstick& yardstick = standard_->yardsticks[i];
    if (!held_out[i].squares.empty()) all[i].add(held_out[i]);
    const auto built_up = yardstick.damages(streamed[i]);
    const auto overall = yardstick.damages(all[i]);
    const auto unseen = held_out[i].squares.empty() ? overall : yardstick.damages(held_out[i]);
    for (std::size_t m = 0; m < measure_count; ++m) {
      const auto measure = static_cast<Measure>(m);
      const double damage = std::max((overall[m] + unseen[m]) / 2, built_up[m]);
      errors.has_margin = errors.has_margin && damage <= yardstick.margin(measure);
      if (damage <= errors.worst.damage) continue;
      errors.worst = {recipe.network.graph.values[standard_->ids[i]].name, measure, damage,
                      yardstick.limit(measure)};
    }
  }
  return errors;
}

}  // namespace skerry::quantization
