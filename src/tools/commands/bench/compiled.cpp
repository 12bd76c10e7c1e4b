#include "tools/commands/bench/compiled.h"

#include <algorithm>

#include "tools/commands/bench/breakdown.h"
#include "tools/commands/bench/timing.h"
#include "tools/commands/common/command_model.h"
#include "tools/devices/qemu.h"

namespace skerry {
namespace {

void mark_emulated(BenchResult& result, const Target& target, int threads) {
  result.isa = format("emulating {}", target.name);
  result.precision = "as compiled";
  result.threads = threads;
}

}  // namespace

BenchResult bench_emulated(const BenchOptions& options, Progress& progress) {
  auto [model, result, inputs] = time_model(options, progress);
  mark_emulated(result, *dynamic_cast<const cortex_m::CompiledModel&>(*model).plan().target, 1);
  progress.note(
      "These are the emulation's times on this machine, and say nothing of the target's. "
      "--device qemu counts its instructions, for each layer");
  return result;
}

OffloadBenchResult bench_offloaded(const BenchOptions& options, Progress& progress) {
  auto [opened, host, inputs] = time_model(options, progress);
  const auto& model = dynamic_cast<const offload::SplitModel&>(*opened);
  mark_emulated(host, *model.plan().target, model.threads());
  std::vector<offload::HostTimes> runs(std::min(host.runs, profiled_runs));
  for (offload::HostTimes& times : runs) model.run(inputs, times, {});
  const auto median = [&](const auto& part) {
    std::vector<double> seconds(runs.size());
    std::ranges::transform(runs, seconds.begin(), part);
    return quantile(seconds, 0.5);
  };
  using Times = offload::HostTimes;
  Times times = {{}, median(&Times::copy_seconds), median(&Times::seconds)};
  for (std::size_t i = 0; i < runs[0].subgraph_seconds.size(); ++i)
    times.subgraph_seconds.push_back(median([&](const Times& t) { return t.subgraph_seconds[i]; }));
  return {std::move(host), model.plan(), std::move(times), options.profile};
}

QemuResult bench_on_qemu(const BenchOptions& options, Progress& progress) {
  const CommandModel opened(options, Device::qemu);
  const auto& model = dynamic_cast<const qemu::Model&>(*opened.unguarded());
  std::vector<InputShape> shapes;
  const Tensors inputs = inputs_for(model.info(), options, shapes, progress);
  const auto measured = model.measure(inputs);
  opened.check(inputs);
  QemuResult result = {options.model,
                       model.plan().target,
                       std::string(measured.machine),
                       std::move(shapes),
                       measured.instructions,
                       measured.stack_bytes,
                       measured.static_bytes + measured.stack_bytes,
                       measured.flash_bytes};
  for (std::size_t i = 0; i < measured.step_instructions.size(); ++i)
    result.steps.emplace_back(model.plan().calls.at(i), measured.step_instructions[i]);
  return result;
}

}  // namespace skerry
