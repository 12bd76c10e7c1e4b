// What `inspect` and `bench` print.

#include "core/base/text.h"
#include "tools/commands/common/conditions.h"
#include "tools/commands/common/report.h"
#include "tools/commands/inspect/model_tables.h"
#include "tools/report/numbers.h"

namespace skerry {
namespace {

using enum Table::Fit;

std::string cost_text(const InspectResult& result, const Style& style) {
  Table table({{"", left}, {"", left}});
  table.add({"Parameters", format("{} ({})", grouped_text(result.parameters),
                                  bytes_text(result.parameter_bytes))});
  if (!result.cost) {
    return format("\n{}\n{} {}\n", table.text(style),
                  style.paint("MACs and memory are not known:", Tone::warning),
                  printable(result.problem, Newlines::keep));
  }
  const InspectResult::Cost& cost = *result.cost;
  const char* bound = cost.complete ? "" : "at least ";
  table.add({"MACs", format("{}{}{}", bound, scaled_text(static_cast<double>(cost.macs)),
                            cost.complete ? "" : ": the steps that depend on data are left out")});
  table.add({"Memory",
             format("{}{}: {} of weights, {} to work in on {}", bound,
                    bytes_text(cost.weight_bytes + cost.arena_bytes), bytes_text(cost.weight_bytes),
                    bytes_text(cost.arena_bytes), counted(cost.threads, "thread"))});
  add_inputs(table, "For", cost.inputs);
  return "\n" + table.text(style);
}

std::string profile_text(const BenchResult::Breakdown& profile, const Style& style) {
  // Eight columns need more room than a classic terminal has.
  const bool narrow = style.width > 0 && style.width < 100;
  std::string text = format("{}\n{}\n", layers_table(profile, narrow).text(style),
                            sums_table("Operator", profile.operators, profile.total).text(style));
  for (const std::string& line : peak_notes(profile)) text += style.paint(line, Tone::faint) + "\n";
  return text + "\n";
}

}  // namespace

void write_text(const InspectResult& result, const Style& style, Sink out) {
  out(about_table(result).text(style));
  for (const Table& table :
       {values_table("Input", result.info.inputs), values_table("Output", result.info.outputs),
        operators_table(result)}) {
    if (!table.rows().empty()) out("\n" + table.text(style));
  }
  out(cost_text(result, style));
}

void write_text(const BenchResult& result, const Style& style, Sink out) {
  // The summary comes last, where a long profile leaves it on the screen.
  if (result.profile && !result.profile->layers.empty()) out(profile_text(*result.profile, style));
  Table table = setup_table(result);
  table.add({"Load", time_text(result.load_seconds)});
  table.add({"First run", time_text(result.first_run_seconds)});
  table.add({"Latency", latency_text(result)}, Tone::strong);
  table.add({"Peak memory", bytes_text(result.peak_memory_bytes)});
  out(table.text(style) + board_text(result.board, style));
}

}  // namespace skerry
