// The pages of `run` and `eval`.

#include <algorithm>
#include <map>

#include "core/base/text.h"
#include "tools/commands/common/conditions.h"
#include "tools/commands/common/report.h"
#include "tools/commands/eval/scores_tables.h"
#include "tools/report/numbers.h"
#include "tools/report/page_parts.h"

namespace skerry {
namespace {

Markup classes_part(const std::vector<EvalResult::Class>& classes) {
  using enum Table::Fit;
  std::multimap<double, const EvalResult::Class*> by_accuracy;
  for (const EvalResult::Class& c : classes) by_accuracy.emplace(ratio(c.top1, c.samples), &c);
  Table table({{"Class", prose},
               {"Samples", right},
               {"Top-1", right},
               {"Most often taken for", prose},
               {"Times", right}});
  TableExtras extras{.bars_after = "Top-1"};
  for (const auto& [accuracy, c] : by_accuracy) {
    extras.bars.push_back(accuracy);
    table.add({c->label, grouped_text(c->samples), percent_text(accuracy), c->rival,
               c->rival_wins > 0 ? grouped_text(c->rival_wins) : ""});
  }
  return html_table(table, extras);
}

Markup ranking_part(const RunResult& result, std::span<const RunResult::Item> items) {
  using enum Table::Fit;
  const auto label = [&](const RankedClass& ranked) {
    return result.labels.empty() ? format("class {}", ranked.index) : result.labels[ranked.index];
  };
  Table table({{"Input", name}, {"Class", prose}, {"Score", right}, {"Then", prose}});
  TableExtras extras{.bars_after = "Score"};
  for (const RunResult::Item& item : items) {
    extras.bars.push_back(item.top.empty() ? 0 : item.top[0].score);
    if (item.top.empty()) {
      table.add({item.input, "not ranked"}, Tone::warning);
      continue;
    }
    std::vector<std::string> others;
    for (const RankedClass& ranked : std::span(item.top).subspan(1))
      others.push_back(format("{} ({})", label(ranked), score_text(result, ranked.score)));
    table.add(
        {item.input, label(item.top[0]), score_text(result, item.top[0].score), join(others)});
  }
  return html_table(table, extras);
}

}  // namespace

void write_page(const RunResult& result, Page& page) {
  constexpr Index most_items = 1000;
  const Index count = std::ssize(result.items);
  const auto items = std::span(result.items).first(std::min(count, most_items));
  page.set_title("Results", result.path);
  if (result.emulation) page.add(note(emulation_text(*result.emulation)));
  for (const std::string& line : clipping_lines(result.clipped)) page.add(note(line));
  if (count > most_items) {
    page.add(note(format("These are the first {} of {}; --json has all.", grouped_text(most_items),
                         grouped_text(count))));
  }
  if (result.scores) {
    page.add(ranking_part(result, items));
  } else {
    for (const RunResult::Item& item : items) {
      page.add(note(item.input));
      page.add(html_table(outputs_table(item)));
    }
  }
  if (result.board) add_board(page, *result.board);
}

void write_page(const EvalResult& result, Page& page) {
  const auto accuracy = [&](const char* title, Index right) {
    return Figure{title, percent_text(ratio(right, result.answers), 2),
                  grouped_text(right) + " right"};
  };
  page.set_title("Accuracy", result.path);
  if (result.emulation) page.add(note(emulation_text(*result.emulation)));
  for (const std::string& line : clipping_lines(result.clipped)) page.add(note(line));
  std::vector<Figure> row = {accuracy("Top-1", result.top1)};
  if (tells_top5(result)) row.push_back(accuracy("Top-5", result.top5));
  row.push_back({"Loss", result.loss ? format("{:.4f}", *result.loss) : "none",
                 result.loss ? "mean cross-entropy" : "the scores are no probabilities"});
  row.push_back({"Samples", grouped_text(result.samples)});
  if (result.answers != result.samples)
    row.push_back({"Places", grouped_text(result.answers), "each with a class"});
  page.add(figures(row));
  page.add_heading("Classes");
  page.add(note("Those that have samples, the least accurate first."));
  page.add(classes_part(result.classes));
  if (result.board) add_board(page, *result.board);
}

}  // namespace skerry
