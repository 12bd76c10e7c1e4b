#include "tools/commands/bench/compiled.h"

#include "tools/commands/common/model_report.h"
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

}  // namespace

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

}  // namespace skerry
