// The tables of `run` and `eval`.

#include <algorithm>

#include "core/base/text.h"
#include "tools/commands/common/conditions.h"
#include "tools/commands/common/report.h"
#include "tools/commands/eval/scores_tables.h"
#include "tools/report/numbers.h"

namespace skerry {
namespace {

using enum Table::Fit;

constexpr int margin = 2;

std::string top_text(const RunResult& result, const RunResult::Item& item, const Style& style) {
  if (item.top.empty()) {
    return style.paint("  not ranked: the scores hold NaN or infinity", Tone::warning) + "\n";
  }
  Table table({{"", right}, {"", right}, {"", prose}}, margin);
  for (const RankedClass& ranked : item.top) {
    const auto [index, score] = ranked;
    // Fixed widths keep the tables of all samples in line.
    table.add({format("{:>7}", score_text(result, score)),
               result.labels.empty() ? format("class {:<3}", index) : format("{:4}", index),
               result.labels.empty() ? "" : result.labels[index]},
              &ranked == item.top.data() ? Tone::strong : Tone::plain);
  }
  return table.text(style);
}

std::string outputs_text(const RunResult::Item& item, const Style& style) {
  std::string values;
  for (const OutputSummary& output : item.outputs) {
    const bool all = std::ssize(output.first_values) == output.count;
    if (output.count > 0 && (all || output.value.dtype == DType::string)) {
      values += style.paint(format("  {} = {}{}", output.value.name, join(output.first_values),
                                   all ? "" : ", ...")) +
                "\n";
    }
  }
  return outputs_table(item, margin).text(style) + values;
}

std::string files_text(const std::vector<WrittenFile>& files, const Style& style) {
  constexpr Index most = 20;
  Table table({{"Wrote"}, {"Output", name}, {"Type"}});
  for (const auto& [path, value] : std::span(files).first(std::min(most, std::ssize(files)))) {
    table.add({path, value.name, type_text(value)});
  }
  const Index more = std::ssize(files) - most;
  return table.text(style) + (more > 0 ? format("and {} more\n", grouped_text(more)) : "");
}

}  // namespace

std::string score_text(const RunResult& result, double score) {
  return result.scores == ScoreKind::integers ? format("{:.0f}", score) : percent_text(score, 2);
}

std::string emulation_text(const Emulation& emulation) {
  return format("No chip ran this: {} emulated the target {}.",
                emulation.by_qemu ? "QEMU" : "Skerry", emulation.target);
}

Table outputs_table(const RunResult::Item& item, int indent) {
  Table table({{"Output", name},
               {"Type"},
               {"Min", right},
               {"Max", right},
               {"Mean", right},
               {"NaNs", right}},
              indent);
  for (const OutputSummary& output : item.outputs) {
    std::vector<std::string> cells = {output.value.name, type_text(output.value), "", "", ""};
    if (output.value.dtype == DType::undefined) cells[1] = "no value";
    if (output.statistics) {
      cells[2] = format("{:.5g}", output.statistics->min);
      cells[3] = format("{:.5g}", output.statistics->max);
      cells[4] = format("{:.5g}", output.statistics->mean);
    }
    cells.push_back(output.nans > 0 ? grouped_text(output.nans) : "");
    table.add(std::move(cells), output.nans > 0 ? Tone::warning : Tone::plain);
  }
  return table;
}

void write_text(const RunResult& result, const Style& style, Sink out) {
  for (const RunResult::Item& item : result.items) {
    if (&item != result.items.data()) out("\n");
    out(style.paint(item.input) + "\n");
    out(result.scores ? top_text(result, item, style) : outputs_text(item, style));
  }
  if (!result.files.empty()) out("\n" + files_text(result.files, style));
  for (const std::string& line : clipping_lines(result.clipped))
    out(style.paint(line, Tone::warning) + "\n");
  if (result.emulation) out(style.paint(emulation_text(*result.emulation), Tone::faint) + "\n");
  if (result.board) out(board_text(*result.board, style));
}

void write_text(const EvalResult& result, const Style& style, Sink out) {
  Table table({{}, {"", right}, {}});
  const auto add_accuracy = [&](const char* title, Index right_answers, Tone tone) {
    const double share = ratio(right_answers, result.answers);
    table.add({title, percent_text(share, 2), grouped_text(right_answers) + " right"}, tone);
  };
  table.add({"Samples", grouped_text(result.samples)});
  if (result.answers != result.samples)
    table.add({"Places", grouped_text(result.answers), "each with a class"});
  add_accuracy("Top-1", result.top1, Tone::strong);
  if (tells_top5(result)) add_accuracy("Top-5", result.top5, Tone::plain);
  if (result.loss) {
    table.add({"Loss", format("{:.4f}", *result.loss), "mean cross-entropy"});
  } else {
    table.add({"Loss", "none", "the scores give no probabilities that sum to 1"});
  }
  out(table.text(style));
  for (const std::string& line : clipping_lines(result.clipped))
    out(style.paint(line, Tone::warning) + "\n");
  if (result.emulation) out(style.paint(emulation_text(*result.emulation), Tone::faint) + "\n");
  if (result.board) out(board_text(*result.board, style));
}

}  // namespace skerry
