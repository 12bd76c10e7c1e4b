#include "tools/commands/bench/command.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/interrupt.h"
#include "tools/commands/compile/toolchain.h"
#include "tools/report/numbers.h"

namespace skerry {
namespace {

/// A target's estimates, beside the times of its emulation on this machine.
struct EmulationResult {
  BenchResult host;
  EmulationProfile profile;
};

TargetReport with_host_times(const EmulationResult& result) {
  const BenchResult& host = result.host;
  TargetReport report = result.profile.report;
  report.figures.push_back({"Host latency", time_text(host.median_seconds), "of the emulation"});
  Table& summary = report.summary;
  add_inputs(summary, "Input", host.inputs);
  summary.add({"Host", format("{}, {}", host.cpu, counted(host.threads, "thread"))});
  summary.add({"Host load", time_text(host.load_seconds)});
  summary.add({"Host latency", latency_text(host)});
  summary.add({"Host copies",
               time_text(result.profile.copy_seconds) + ", besides those in the CPU's subgraphs"});
  summary.add({"Host memory", bytes_text(host.peak_memory_bytes) + " at the peak"});
  return report;
}

void write_text(const EmulationResult& result, const Style& style, Sink out) {
  out(with_host_times(result).text(style));
}

void write_json(const EmulationResult& result, Sink out) {
  Json json = json_of(result.host);
  json["host_copy_ms"] = milliseconds(result.profile.copy_seconds);
  json["target"] = result.profile.report.target->name;
  json.update(result.profile.report.json);
  write(json, out);
}

void write_page(const EmulationResult& result, Page& page) {
  const TargetReport report = with_host_times(result);
  page.set_title(format("Benchmark for {}", report.target->name), result.host.path);
  report.add_overview(page);
  report.add_sections(page);
}

Breakdown profile_layers(const Engine& engine, const Tensors& inputs, const BenchResult& timed,
                         Progress& progress) {
  const Index runs = std::min(timed.runs, profiled_runs);
  std::vector<Profile> profiles;
  while (std::ssize(profiles) < runs) {
    check_interrupt();
    profiles.push_back(engine.profile(inputs));
    progress.update("Profiling", std::ssize(profiles), runs);
  }
  if (timed.backend.device) return break_down(profiles, std::nullopt);
  return break_down(profiles, measure_peak_macs(engine.isa()) * engine.threads());
}

/// Completes the timing of a compiled folder's emulation with what its toolchain can add.
Report bench_compiled(const CompiledModel& model, Timing timing, const BenchOptions& options,
                      Progress& progress) {
  BenchResult& host = timing.result;
  host.isa = format("emulating {}", model.target().name);
  host.precision = "as compiled";
  host.threads = model.threads();
  auto profile = toolchain_of(model.target())
                     .profile(model, timing.inputs, std::min(host.runs, profiled_runs),
                              options.profile, progress);
  if (!profile) return std::move(host);
  return EmulationResult{std::move(host), std::move(*profile)};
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
  result.precision = name_of(result.backend.precision);
  result.threads = engine.threads();
  if (result.backend.device) {
    const Profile outline = engine.outline(inputs);
    result.placement =
        placement_of(outline.complete ? outline.steps : engine.profile(inputs).steps);
  }
  if (options.profile) result.profile = profile_layers(engine, inputs, result, progress);
  return result;
}

}  // namespace skerry
