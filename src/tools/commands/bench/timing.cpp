#include <algorithm>
#include <cmath>
#include <random>

#include "core/base/interrupt.h"
#include "core/base/stopwatch.h"
#include "core/platform/memory.h"
#include "tools/commands/bench/command.h"
#include "tools/commands/common/batches.h"
#include "tools/commands/common/command_model.h"
#include "tools/commands/common/quantile.h"
#include "tools/report/numbers.h"

namespace skerry {
namespace {

/// Enough to fill the caches and wake the threads. A slow model stops early, at `warm_up_seconds`.
constexpr int warm_up_runs = 5;
constexpr double warm_up_seconds = 0.2;

/// Beyond this many runs only a random sample of the times is kept (reservoir sampling), so that
/// they do not add to the peak memory.
constexpr Index kept_times = 1 << 15;

double time_run(const Runnable& engine, const Tensors& inputs) {
  check_interrupt();
  const Stopwatch watch;
  engine.run(inputs);
  return watch.seconds();
}

void measure_latency(const Runnable& engine, const Tensors& inputs, const BenchOptions& options,
                     BenchResult& result, Progress& progress) {
  // A GPU's first run goes into compiling, and warms nothing.
  double warm = result.backend.device ? 0 : result.first_run_seconds;
  for (int i = 0; i < warm_up_runs && warm < warm_up_seconds; ++i) warm += time_run(engine, inputs);

  std::vector<double> times;
  double squares = 0;
  std::mt19937_64 random(0);
  const Stopwatch watch;
  for (double done = 0; done < 1;) {
    const double seconds = time_run(engine, inputs);
    result.min_seconds = ++result.runs == 1 ? seconds : std::min(result.min_seconds, seconds);
    result.max_seconds = std::max(result.max_seconds, seconds);
    const double off = seconds - result.mean_seconds;  // Welford's method
    result.mean_seconds += off / static_cast<double>(result.runs);
    squares += off * (seconds - result.mean_seconds);
    if (result.runs <= kept_times) {
      times.push_back(seconds);
    } else if (const Index slot = static_cast<Index>(random() % result.runs); slot < kept_times) {
      times[slot] = seconds;
    }
    done = options.runs ? ratio(result.runs, *options.runs) : watch.seconds() / options.seconds;
    progress.update("Timing", static_cast<Index>(100 * std::min(done, 1.0)), 100);
  }
  result.deviation_seconds = std::sqrt(squares / static_cast<double>(result.runs));
  result.median_seconds = quantile(times, 0.5);
  result.p90_seconds = quantile(times, 0.9);
}

}  // namespace

Tensors inputs_for(const ModelInfo& model, const BenchOptions& options,
                   std::vector<InputShape>& shapes, Progress& progress) {
  if (options.inputs.empty()) {
    if (options.data.preprocess != Preprocess()) {
      progress.warn("the flags for pixels are not used, since no input file is given");
    }
    shapes = assume_shapes(model.inputs, options.data.shapes);
    return random_inputs(shapes);
  }
  const auto data = open_inputs(options, model, progress);
  const Index count = std::clamp<Index>(data->fixed_batch_size(), 1, data->size());
  if (count < data->size()) {
    progress.note(format("Timing the first {} of the {} samples", count, data->size()));
  }
  Tensors inputs = data->read_range(0, count);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    shapes.push_back({value_info(model.inputs[i].name, inputs[i].dtype(), inputs[i].shape())});
  }
  return inputs;
}

Timing time_model(const BenchOptions& options, Progress& progress) {
  const BoardMonitor monitor(options.board);
  const Stopwatch opening;
  const ChosenBackend backend = open_backend(options.backend, progress, options.model);
  const double driver_seconds = opening.seconds();
  const Stopwatch loading;
  const CommandModel opened(options, backend, Device::local);
  const std::shared_ptr<const Runnable>& model = opened.unguarded();
  const double load_seconds = loading.seconds();
  BenchResult result{.path = options.model,
                     .backend = backend,
                     .cpu = cpu_name(),
                     .driver_seconds = driver_seconds,
                     .load_seconds = load_seconds};
  Tensors inputs = inputs_for(model->info(), options, result.inputs, progress);
  try {
    result.first_run_seconds = time_run(*model, inputs);
  } catch (const Error& error) {
    if (!options.inputs.empty()) throw;
    fail("{}{}\nThe inputs were random; if the model needs real ones, name their files after it.",
         error.what(), assumptions_text(result.inputs));
  }
  opened.guard.add(inputs);
  measure_latency(*model, inputs, options, result, progress);
  result.peak_memory_bytes = static_cast<Index>(peak_memory_bytes());
  result.board = monitor.report();
  return {model, std::move(result), std::move(inputs)};
}

}  // namespace skerry
