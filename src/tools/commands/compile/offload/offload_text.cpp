// What `compile`, `inspect --target` and `bench` print for an accelerator.

#include <algorithm>

#include "core/base/text.h"
#include "tools/commands/common/model_report.h"
#include "tools/commands/compile/compilation.h"
#include "tools/commands/compile/offload/offload_tables.h"
#include "tools/report/numbers.h"

namespace skerry {
namespace {

using enum Table::Fit;
using offload::Analysis;

/// More rows would scroll the summary of a compilation out of sight.
constexpr std::size_t most_listed = 12;

/// Followed by an empty line, unless it has no rows.
std::string paragraph(const Table& table, const Style& style) {
  return table.rows().empty() ? "" : table.text(style) + "\n";
}

std::string remarks(const Strings& lines, const Style& style) {
  std::string text;
  for (const std::string& line : lines) text += style.paint(line, Tone::faint) + "\n";
  return text;
}

/// A row for each operator and reason, the most frequent first.
Table reasons_table(const std::vector<Fallback>& fallbacks) {
  std::vector<std::pair<const Fallback*, Index>> groups;
  for (const Fallback& node : fallbacks) {
    const auto same = std::ranges::find_if(groups, [&](const auto& group) {
      return group.first->op == node.op && group.first->reason == node.reason;
    });
    ++(same == groups.end() ? groups.emplace_back(&node, 0) : *same).second;
  }
  std::ranges::sort(groups, {},
                    [](const auto& group) { return std::pair(-group.second, group.first); });
  Table table({{"On the CPU", right}, {"Operator"}, {"Such as", name}, {"Why"}});
  for (const auto& [first, count] : groups)
    table.add({grouped_text(count), first->op, first->name, first->reason});
  return table;
}

std::string brief_decisions(const Analysis& analysis, const Style& style) {
  const std::vector<Fallback> fallbacks = fallbacks_of(analysis);
  const std::size_t rewrites = analysis.rewrites.size();
  return (rewrites > most_listed
              ? format("{} nodes were rewritten; report.html lists them.\n\n", rewrites)
              : paragraph(rewrites_table(analysis), style)) +
         paragraph(
             fallbacks.size() > most_listed ? reasons_table(fallbacks) : fallbacks_table(fallbacks),
             style);
}

}  // namespace

void write_text(const OffloadResult& result, const Style& style, Sink out) {
  const Analysis& analysis = result.plan.analysis;
  Table summary = summary_table(*result.plan.target, analysis);
  add_fidelity(summary, result);
  if (!result.files.empty()) summary.add({"In build/", join(result.files)});
  out(verdict_text(result.verdict(), style));
  out(brief_decisions(analysis, style) + paragraph(subgraphs_table(analysis, nullptr), style) +
      paragraph(summary, style) + remarks(caveats(*result.plan.target, analysis), style));
  out(style.paint(format("Wrote '{}'; its report.html shows every layer", result.output.string())) +
      "\n");
}

void write_text(const OffloadFitResult& result, const Style& style, Sink out) {
  write_text(result.model, style, out);
  if (!result.problem.empty()) {
    return out(
        format("\n{} {}\n",
               style.paint(format("It does not run on {}.", result.target->name), Tone::warning),
               printable(result.problem, Newlines::keep)));
  }
  const Analysis& analysis = result.analysis;
  Strings lines = caveats(*result.target, analysis);
  if (result.from_made_up_samples) lines.emplace_back(made_up_remark);
  out("\n" + paragraph(rewrites_table(analysis), style) +
      paragraph(fallbacks_table(fallbacks_of(analysis)), style) +
      paragraph(subgraphs_table(analysis, nullptr), style) +
      paragraph(summary_table(*result.target, analysis), style) + remarks(lines, style));
}

void write_text(const OffloadBenchResult& result, const Style& style, Sink out) {
  const Analysis& analysis = result.plan.analysis;
  Table summary = summary_table(*result.plan.target, analysis);
  add_inputs(summary, "Input", result.host.inputs);
  add_host_times(summary, result);
  Strings lines = caveats(*result.plan.target, analysis);
  lines.emplace_back(host_remark);
  if (result.lists_layers) out(paragraph(layers_table(analysis), style));
  out(paragraph(subgraphs_table(analysis, &result.times), style) + paragraph(summary, style) +
      remarks(lines, style));
}

}  // namespace skerry
