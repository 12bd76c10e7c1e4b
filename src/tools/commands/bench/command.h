#pragma once

#include "core/runtime/profile.h"
#include "targets/cortex_m/qemu/qemu.h"
#include "tools/commands/common/breakdown.h"
#include "tools/commands/common/options.h"
#include "tools/commands/common/random_inputs.h"
#include "tools/commands/common/report.h"

namespace skerry {

/// If `inputs` is empty, the model is timed on random values.
struct BenchOptions : ModelOptions {
  std::optional<Index> runs;  ///< In place of `seconds`
  double seconds = 2;
  bool profile = false;
};

Schema schema_of(BenchOptions& options);

struct BenchResult {
  std::string path;
  ChosenBackend backend;
  Placement placement;
  std::string cpu;
  std::string isa;
  std::string precision;
  int threads = 0;
  std::vector<InputShape> inputs;

  double driver_seconds = 0;  ///< To open a GPU, with its self-test if it has not had that
  double load_seconds = 0;
  double first_run_seconds = 0;  ///< It makes the plan, and compiles a GPU's kernels
  Index runs = 0;
  double min_seconds = 0;
  double median_seconds = 0;
  double p90_seconds = 0;
  double max_seconds = 0;
  double mean_seconds = 0;
  double deviation_seconds = 0;  ///< The standard deviation of the runs
  Index peak_memory_bytes = 0;

  std::optional<Breakdown> profile;
  BoardReport board;
};

void write_text(const BenchResult& result, const Style& style, Sink out);
void write_json(const BenchResult& result, Sink out);
void write_page(const BenchResult& result, Page& page);

/// For a result that adds to this one.
Json json_of(const BenchResult& result);
std::string latency_text(const BenchResult& result);

/// Times a model or a compiled folder, or counts its instructions under QEMU.
Report bench(const BenchOptions& options, Progress& progress);

// `bench --device qemu`, which counts the instructions of a compiled folder's firmware.

struct QemuResult : qemu::Measurement {
  std::filesystem::path path;
  const Target* target = nullptr;
  std::vector<InputShape> inputs;
};

QemuResult bench_on_qemu(const BenchOptions& options, Progress& progress);

void write_text(const QemuResult& result, const Style& style, Sink out);
void write_json(const QemuResult& result, Sink out);
void write_page(const QemuResult& result, Page& page);

/// The page's table of steps, with a bar for each.
Markup steps_markup(const QemuResult& result);

/// The first batch of the user's files, or else random values. Describes them in `shapes`.
Tensors inputs_for(const ModelInfo& model, const BenchOptions& options,
                   std::vector<InputShape>& shapes, Progress& progress);

/// A loaded model, the inputs that it was timed on, and the measurements.
struct Timing {
  std::shared_ptr<const Runnable> model;
  BenchResult result;
  Tensors inputs;
};

/// Loads a model or a compiled folder, and times whole runs of it on this machine.
Timing time_model(const BenchOptions& options, Progress& progress);

}  // namespace skerry
