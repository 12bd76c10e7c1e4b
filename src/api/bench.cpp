#include <algorithm>
#include <chrono>
#include <random>

#include "api/batches.h"
#include "api/breakdown.h"
#include "api/made_up_inputs.h"
#include "base/interrupt.h"
#include "base/memory.h"
#include "formats/onnx.h"
#include "runtime/engine.h"

namespace skerry {
namespace {

/// Enough to fill the caches and wake the threads. A slow model stops early, at `warm_up_seconds`.
constexpr int warm_up_runs = 5;
constexpr double warm_up_seconds = 0.2;

/// Of more runs than this, a random sample is kept, so that the times do not add to peak memory.
constexpr Index kept_times = 1 << 15;

constexpr Index profiled_runs = 15;

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

double time_run(const Engine& engine, const Tensors& inputs) {
  check_interrupt();
  const Stopwatch watch;
  engine.run(inputs);
  return watch.seconds();
}

/// The first batch of the user's files, or else random values. Describes them in `result`.
Tensors inputs_for(const ModelInfo& model, const BenchOptions& options, BenchResult& result,
                   Progress& progress) {
  if (options.inputs.empty()) {
    if (options.data.preprocess != Preprocess()) {
      progress.warn("the flags for pixels are not used, since no input file is given");
    }
    result.inputs = assume_shapes(model.inputs, options.data.shapes);
    return random_inputs(result.inputs);
  }
  const auto data = open_inputs(options, model, progress);
  const Index count = std::clamp<Index>(data->fixed_batch_size(), 1, data->size());
  if (count < data->size()) {
    progress.note(format("Timing the first {} of the {} samples", count, data->size()));
  }
  Tensors inputs = data->read_range(0, count);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    result.inputs.push_back(
        {value_info(model.inputs[i].name, inputs[i].dtype(), inputs[i].shape())});
  }
  return inputs;
}

void measure_latency(const Engine& engine, const Tensors& inputs, const BenchOptions& options,
                     BenchResult& result, Progress& progress) {
  double warm = result.first_run_seconds;
  for (int i = 0; i < warm_up_runs && warm < warm_up_seconds; ++i) warm += time_run(engine, inputs);

  std::vector<double> times;
  std::mt19937_64 random(0);
  const Stopwatch watch;
  for (double done = 0; done < 1;) {
    const double seconds = time_run(engine, inputs);
    result.min_seconds = ++result.runs == 1 ? seconds : std::min(result.min_seconds, seconds);
    if (result.runs <= kept_times) {
      times.push_back(seconds);
    } else if (const Index slot = static_cast<Index>(random() % result.runs); slot < kept_times) {
      times[slot] = seconds;
    }
    done = options.runs ? static_cast<double>(result.runs) / static_cast<double>(*options.runs)
                        : watch.seconds() / options.seconds;
    progress.update("Timing", static_cast<Index>(100 * std::min(done, 1.0)), 100);
  }
  result.median_seconds = quantile(times, 0.5);
  result.p90_seconds = quantile(times, 0.9);
}

BenchResult::Breakdown profile_layers(const Engine& engine, const Tensors& inputs, Index runs,
                                      Progress& progress) {
  std::vector<Profile> profiles;
  while (std::ssize(profiles) < runs) {
    check_interrupt();
    profiles.push_back(engine.profile(inputs));
    progress.update("Profiling", std::ssize(profiles), runs);
  }
  return break_down(profiles, measure_peak_macs(engine.isa()) * engine.threads());
}

}  // namespace

BenchResult bench(const BenchOptions& options, Progress& progress) {
  const Stopwatch loading;
  const Engine engine(load_onnx(options.model), options.engine());
  const double load_seconds = loading.seconds();
  BenchResult result{.path = options.model,
                     .cpu = cpu_name(),
                     .isa = std::string(name_of(engine.isa())),
                     .precision = options.precision == Precision::bf16 ? "bf16" : "fp32",
                     .threads = engine.threads(),
                     .load_seconds = load_seconds};

  const Tensors inputs = inputs_for(engine.info(), options, result, progress);
  try {
    result.first_run_seconds = time_run(engine, inputs);
  } catch (const Error& error) {
    if (!options.inputs.empty()) throw;
    fail("{}{}\nThe inputs were random; if the model needs real ones, name their files after it.",
         error.what(), assumptions_text(result.inputs));
  }
  measure_latency(engine, inputs, options, result, progress);
  result.peak_memory_bytes = static_cast<Index>(peak_memory_bytes());
  if (options.profile) {
    result.profile = profile_layers(engine, inputs, std::min(result.runs, profiled_runs), progress);
  }
  return result;
}

}  // namespace skerry
