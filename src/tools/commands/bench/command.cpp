#include "tools/commands/bench/command.h"

#include <algorithm>

#include "core/base/interrupt.h"
#include "tools/commands/bench/breakdown.h"
#include "tools/commands/bench/compiled.h"
#include "tools/commands/bench/qemu.h"
#include "tools/commands/bench/timing.h"

namespace skerry {
namespace {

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

Report bench(const BenchOptions& options, Progress& progress) {
  if (options.device == Device::qemu) return bench_on_qemu(options, progress);
  Timing timing = time_model(options, progress);
  auto& [model, result, inputs] = timing;
  if (const auto* compiled = dynamic_cast<const CompiledModel*>(model.get()))
    return bench_compiled(*compiled, timing, options, progress);
  const auto& engine = dynamic_cast<const Engine&>(*model);
  result.isa = name_of(engine.isa());
  result.precision = options.precision == Precision::bf16 ? "bf16" : "fp32";
  result.threads = engine.threads();
  if (options.profile)
    result.profile = profile_layers(engine, inputs, std::min(result.runs, profiled_runs), progress);
  return result;
}

}  // namespace skerry
