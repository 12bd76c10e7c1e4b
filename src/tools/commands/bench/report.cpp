#include "tools/commands/common/report.h"
#include "core/base/text.h"
#include "tools/commands/bench/command.h"
#include "tools/report/numbers.h"
#include "tools/report/page.h"

namespace skerry {
namespace {

using enum Table::Fit;

Table setup_table(const BenchResult& result) {
  Table table({{"", left}, {"", left}});
  table.add({"Model", result.path});
  add_inputs(table, "Input", result.inputs);
  const bool has_gpu = result.backend.device != nullptr;
  if (has_gpu) {
    table.add({"GPU", gpu_text(result.backend)});
    table.add({"On the GPU", result.placement.summary()});
    if (result.placement.fallbacks.empty()) return table;
  }
  table.add({"CPU", format("{}, {}, {}, {}", result.cpu, result.isa,
                           has_gpu ? "for the fallbacks" : result.precision,
                           counted(result.threads, "thread"))});
  return table;
}

/// Follows each time that a software driver gave.
const char* time_label(const BenchResult& result) {
  return result.backend.status.is_software ? ", emulated" : "";
}

std::vector<Figure> figures_of(const BenchResult& result) {
  std::vector<Figure> list = {
      {"Latency", time_text(result.median_seconds),
       "median of " + counted(result.runs, "run") + time_label(result)},
      {"Fastest run", time_text(result.min_seconds),
       "p90 " + time_text(result.p90_seconds) + time_label(result)},
      {"Load", time_text(result.load_seconds), "first run " + time_text(result.first_run_seconds)},
      {"Peak memory", bytes_text(result.peak_memory_bytes),
       result.backend.device ? "of the host, loading included" : "loading included"}};
  if (const Placement& placement = result.placement; result.backend.device && placement.macs > 0) {
    list.push_back({"MACs", scaled_text(static_cast<double>(placement.macs)), "in one run"});
    list.push_back({"MACs on the GPU", placement.share_text(), placement.fallbacks_text()});
  }
  if (result.profile && result.profile->total.share_of_peak) {
    const Breakdown::Work& total = result.profile->total;
    list.push_back({"MACs", scaled_text(static_cast<double>(total.macs)), "in one run"});
    list.push_back({"Share of peak", percent_text(*total.share_of_peak, 0),
                    format("of {}MAC/s", scaled_text(result.profile->peak_macs.value_or(0)))});
  }
  return list;
}

}  // namespace

std::string latency_text(const BenchResult& result) {
  return format("{} median, {} min, {} p90, over {}", time_text(result.median_seconds),
                time_text(result.min_seconds), time_text(result.p90_seconds),
                counted(result.runs, "run"));
}

void write_text(const BenchResult& result, const Style& style, Sink out) {
  // The summary comes last, where a long profile leaves it on the screen.
  if (result.profile && !result.profile->layers.empty()) out(profile_text(*result.profile, style));
  if (result.profile && !result.placement.fallbacks.empty())
    out(result.placement.text(style) + "\n");
  const bool has_gpu = result.backend.device != nullptr;
  Table table = setup_table(result);
  if (has_gpu) table.add({"Driver", time_text(result.driver_seconds) + " to open"});
  table.add({"Load", time_text(result.load_seconds)});
  table.add({"First run",
             time_text(result.first_run_seconds) +
                 (has_gpu ? ", which compiles the kernels or reads them from the cache" : "")});
  table.add({"Latency", latency_text(result) + time_label(result)}, Tone::strong);
  table.add(
      {"Peak memory", bytes_text(result.peak_memory_bytes) + (has_gpu ? " of the host's" : "")});
  out(table.text(style));
  if (!result.profile && !result.placement.fallbacks.empty())
    out(style.line("--profile says which steps fall back, and why.", Tone::faint));
  if (result.backend.status.is_software) out(style.line(emulated_gpu_note, Tone::warning));
  out(board_text(result.board, style));
}

Json json_of(const BenchResult& result) {
  Json json = backend_json(result.backend);
  json.update(result.placement.json());
  if (result.backend.device) json["gpu"]["open_ms"] = milliseconds(result.driver_seconds);
  json.update({{"cpu", result.cpu},
               {"isa", result.isa},
               {"precision", result.precision},
               {"threads", result.threads},
               {"inputs", mapped(result.inputs, input_json)},
               {"load_ms", milliseconds(result.load_seconds)},
               {"first_run_ms", milliseconds(result.first_run_seconds)},
               {"runs", result.runs},
               {"latency_ms",
                {{"min", milliseconds(result.min_seconds)},
                 {"median", milliseconds(result.median_seconds)},
                 {"p90", milliseconds(result.p90_seconds)},
                 {"max", milliseconds(result.max_seconds)},
                 {"mean", milliseconds(result.mean_seconds)},
                 {"std", milliseconds(result.deviation_seconds)}}},
               {"peak_memory_bytes", result.peak_memory_bytes},
               {"board", json_of(result.board)}});
  if (result.profile) json["profile"] = json_of(*result.profile);
  return json;
}

void write_json(const BenchResult& result, Sink out) { write(json_of(result), out); }

void write_page(const BenchResult& result, Page& page) {
  page.set_title("Benchmark", result.path);
  if (result.backend.status.is_software) page.add_note(emulated_gpu_note, Tone::warning);
  page.add(figures(figures_of(result)));
  page.add(html_table(setup_table(result)));
  add_board(page, result.board);
  result.placement.add_section(page);
  if (result.profile) add_profile(page, *result.profile);
}

}  // namespace skerry
