#include "quantize/job.h"

#include "core/base/interrupt.h"
#include "core/graph/bare_model.h"
#include "core/graph/order.h"
#include "quantize/stratified_pick.h"

namespace skerry::quantization {
namespace {

/// With fewer samples, calibration needs them all.
constexpr Index least_to_hold_out = 8;
constexpr Index held_out_one_in = 5;

Ints spread(Index count, Index limit, FunctionRef<bool(Index)> takes) {
  Ints taken;
  for (Index i = 0; i < count; ++i) {
    if (takes(i)) taken.push_back(i);
  }
  Ints picked(std::min(limit, std::ssize(taken)));
  for (Index i = 0; i < std::ssize(picked); ++i)
    picked[i] = taken[stratified_pick(i, std::ssize(picked), std::ssize(taken))];
  return picked;
}

}  // namespace

Job::Job(std::string source, const Samples& samples, const QuantizerConfig& settings,
         Progress& progress)
    : samples(samples),
      settings(settings),
      constraints(settings.constraints),
      progress(progress),
      pool(settings.threads),
      source_(std::move(source)),
      distinct_(samples.source.size()),
      is_held_out_(batches()) {
  if (!settings.guards() || has_few_samples() || batches() < 2) return;
  for (const Index batch : all(divide_up(batches(), held_out_one_in))) is_held_out_[batch] = true;
}

bool Job::has_few_samples() const { return distinct_ < least_to_hold_out; }

bool Job::count_distinct(Index count) {
  distinct_ = count;
  if (!has_few_samples() || held_out().empty()) return false;
  is_held_out_.assign(batches(), false);
  return true;
}

Ints Job::all(Index limit) const {
  return spread(batches(), limit, [](Index) { return true; });
}

Ints Job::calibrating(Index limit) const {
  return spread(batches(), limit, [&](Index batch) { return !is_held_out_[batch]; });
}

Ints Job::held_out(Index limit) const {
  return spread(batches(), limit, [&](Index batch) -> bool { return is_held_out_[batch]; });
}

std::unique_ptr<Engine> Job::engine_for(Graph graph, ValueIds outputs,
                                        std::shared_ptr<const Backend> device) const {
  check_interrupt();
  graph.outputs = std::move(outputs);
  prune(graph);
  // The job outlives its engines. Workers of their own would spin while the job's wait for a core.
  const std::shared_ptr<ThreadPool> borrowed(std::shared_ptr<void>(), &pool);
  return std::make_unique<Engine>(bare_model(std::move(graph), source_),
                                  EngineOptions{.pool = borrowed, .device = std::move(device)});
}

void Job::for_batches(std::string_view task, const Ints& batches,
                      FunctionRef<void(const Batch&)> visit) const {
  for (Index done = 0; const Index batch : batches) {
    check_interrupt();
    const Index first = batch * batch_size();
    const Index count = std::min(batch_size(), samples.source.size() - first);
    visit({first, count, samples.source.read_range(first, count), is_held_out_[batch]});
    if (!task.empty()) progress.update(task, ++done, std::ssize(batches));
  }
}

}  // namespace skerry::quantization
