#include "quantize/evaluate/evaluator.h"

#include <algorithm>
#include <cmath>

#include "core/base/interrupt.h"
#include "core/base/mapped.h"
#include "quantize/export/qdq.h"

namespace skerry::quantization {
namespace {

// Limits on the float values that the metrics are fitted to.
constexpr Index most_examples = 128;
constexpr std::size_t most_example_bytes = std::size_t{32} << 20;

/// The best class of each sample. Empty unless `scores` has one row of scores for each.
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

void SignalAndNoise::add(const Tensor& expected, const Tensor& actual) {
  if (expected.dtype() != DType::f32) return;
  const auto x = expected.values<float>();
  // Where a shape depends on values, as after a threshold, what is missing counts as error.
  const auto y = actual.shape() == expected.shape() ? actual.values<float>() : x.first(0);
  SignalAndNoise sum;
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

double SignalAndNoise::ratio() const {
  const double ratio = signal > 0 ? noise / signal : noise > 0 ? 1 : 0;
  return is_lost ? std::max(ratio, 1.0) : ratio;
}

double to_snr_db(double noise_ratio) {
  return std::min(0 - 10 * std::log10(noise_ratio), exact_snr_db);
}

double ModelErrors::noise() const {
  double sum = 0;
  for (const SignalAndNoise& output : outputs) sum += output.ratio() / std::ssize(outputs);
  return sum;
}

double ModelErrors::worst_snr_db() const {
  double worst = 0;
  for (const SignalAndNoise& output : outputs) worst = std::max(worst, output.ratio());
  return to_snr_db(worst);
}

double ModelErrors::accuracy_loss() const {
  return static_cast<double>(float_right - right) / std::max<double>(classified, 1);
}

Criteria::Criteria(const Job& job, const Network& network) {
  const std::vector<MonitoredTensor> monitored = monitored_tensors(network);
  ids = mapped(monitored, &MonitoredTensor::id);
  if (ids.empty()) return;
  Evaluator reference(job, network, ids, nullptr, {});
  const auto values_of = [&](const Job::Batch& batch) {
    Tensors results = reference.expected(batch);
    results.resize(ids.size());
    return results;
  };
  std::size_t bytes = 0;
  job.for_batches("", job.calibrating(1), [&](const Job::Batch& batch) {
    for (const Tensor& result : values_of(batch)) bytes += result.byte_size();
  });
  const auto fitting = static_cast<Index>(most_example_bytes / std::max<std::size_t>(bytes, 1));
  std::vector<Tensors> examples(ids.size());
  job.for_batches(
      "", job.all(std::clamp<Index>(fitting, 2, most_examples)), [&](const Job::Batch& batch) {
        for (std::size_t i = 0; const Tensor& result : values_of(batch))
          examples[i++].push_back(result.has_value() ? result : Tensor(DType::f32, {0}));
      });
  for (std::size_t i = 0; i < ids.size(); ++i) metrics.emplace_back(examples[i], monitored[i]);
}

Evaluator::Evaluator(const Job& job, const Network& reference, ValueIds outputs,
                     const Criteria* criteria, Ints batches, std::size_t memory)
    : job_(job),
      criteria_(criteria),
      outputs_(outputs.size()),
      ids_(std::move(outputs)),
      batches_(std::move(batches)),
      memory_(memory),
      reference_graph_(reference.current()) {
  if (criteria != nullptr) std::ranges::copy(criteria->ids, std::back_inserter(ids_));
  for (const auto& [input, output] : job.samples.stream.links)
    ids_.push_back(reference.graph.outputs[output]);
}

Tensors Evaluator::expected(const Job::Batch& batch) {
  if (auto known = job_.float_results.find(batch.first, ids_)) return *std::move(known);
  return cached(batch_cache_, batch.first, batch.inputs);
}

Tensors Evaluator::cached(Cache& cache, Index key, const Tensors& inputs) {
  if (const auto found = cache.find(key); found != cache.end()) return found->second;
  if (!reference_) reference_ = job_.float_engine_for(std::move(reference_graph_), ids_);
  Tensors results = reference_->run(inputs);
  constexpr std::size_t overhead = 512;
  for (const Tensor& tensor : results) cached_bytes_ += tensor.byte_size() + overhead;
  if (cached_bytes_ <= memory_) cache[key] = results;
  return results;
}

void Evaluator::classify(const Job::Batch& batch, const Tensor& wanted, const Tensor& got,
                         ModelErrors& errors) const {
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

void Evaluator::add(std::vector<ErrorSums>& sums, const Tensors& wanted, const Tensors& got) const {
  for (std::size_t i = 0; i < sums.size(); ++i) {
    if (wanted[outputs_ + i].has_value())
      sums[i].add(criteria_->metrics[i].compare(wanted[outputs_ + i], got[outputs_ + i]));
  }
}

std::vector<ErrorSums> Evaluator::follow_stream(const Engine& engine) {
  constexpr Index frames_a_batch = 8;
  const auto& [frames, links] = job_.samples.stream;
  std::vector<ErrorSums> sums(ids_.size() - outputs_ - links.size());
  if (frames == nullptr || sums.empty()) return sums;
  Tensors got;
  for (Index i = 0; i < std::min(frames->size(), frames_a_batch * std::ssize(batches_)); ++i) {
    check_interrupt();
    Tensors inputs = frames->read_range(i, 1);
    const Tensors wanted = cached(frame_cache_, i, inputs);
    for (std::size_t k = 0; !got.empty() && k < links.size(); ++k)
      inputs[links[k].first] = got[outputs_ + sums.size() + k];
    got = engine.run(inputs);
    add(sums, wanted, got);
  }
  return sums;
}

ModelErrors Evaluator::operator()(const Recipe& recipe, std::string_view task) {
  QdqGraph qdq = write_qdq(recipe);
  const ValueIds results = mapped(ids_, [&](ValueId id) { return qdq.given[id]; });
  const auto engine = job_.engine_for(std::move(qdq.graph), results);
  ModelErrors errors{.outputs = std::vector<SignalAndNoise>(outputs_)};
  const std::vector<ErrorSums> streamed = follow_stream(*engine);
  std::vector<ErrorSums> all(streamed.size());
  std::vector<ErrorSums> held_out(all.size());
  job_.for_batches(task, batches_, [&](const Job::Batch& batch) {
    const Tensors wanted = expected(batch);
    const Tensors got = engine->run(batch.inputs);
    for (std::size_t i = 0; i < outputs_; ++i) errors.outputs[i].add(wanted[i], got[i]);
    if (outputs_ > 0) classify(batch, wanted[0], got[0], errors);
    add(batch.is_held_out ? held_out : all, wanted, got);
  });
  for (std::size_t i = 0; i < all.size(); ++i) {
    const OutputMetrics& metrics = criteria_->metrics[i];
    if (!held_out[i].channels.empty()) all[i].add(held_out[i]);
    const auto built_up = metrics.normalized_errors(streamed[i]);
    const auto overall = metrics.normalized_errors(all[i]);
    const auto unseen =
        held_out[i].channels.empty() ? overall : metrics.normalized_errors(held_out[i]);
    for (std::size_t m = 0; m < metric_count; ++m) {
      const auto metric = static_cast<Metric>(m);
      const double normalized_error = std::max((overall[m] + unseen[m]) / 2, built_up[m]);
      errors.has_margin = errors.has_margin && normalized_error <= metrics.margin(metric);
      if (normalized_error <= errors.worst.normalized_error) continue;
      errors.worst = {recipe.network.graph.values[criteria_->ids[i]].name, metric, normalized_error,
                      metrics.limit(metric)};
    }
  }
  return errors;
}

}  // namespace skerry::quantization
