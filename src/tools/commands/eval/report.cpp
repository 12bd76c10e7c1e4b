#include <map>

#include "tools/commands/eval/command.h"
#include "tools/report/numbers.h"
#include "tools/report/page.h"

namespace skerry {
namespace {

using enum Table::Fit;

/// With five classes or fewer, top-5 is always right.
bool tells_top5(const EvalResult& result) { return result.class_count > 5; }

Markup classes_part(const std::vector<EvalResult::Class>& classes) {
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
    table.add({c->label, grouped_text(c->samples), percent_text(accuracy), c->confused_with,
               c->confusions > 0 ? grouped_text(c->confusions) : ""});
  }
  return html_table(table, extras);
}

}  // namespace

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
  out(table.text(style) + result.conditions.text(style));
}

void write_json(const EvalResult& result, Sink out) {
  Json json = {{"samples", result.samples},
               {"top1", ratio(result.top1, result.answers)},
               {"top5", ratio(result.top5, result.answers)},
               {"loss", result.loss},
               {"score_kind", name_of(result.scores)}};
  json.update(result.conditions.json());
  write(json, out);
}

void write_page(const EvalResult& result, Page& page) {
  const auto accuracy = [&](const char* title, Index correct) {
    return Figure{title, percent_text(ratio(correct, result.answers), 2),
                  grouped_text(correct) + " right"};
  };
  page.set_title("Accuracy", result.path);
  result.conditions.add_notes(page);
  std::vector<Figure> row = {accuracy("Top-1", result.top1)};
  if (tells_top5(result)) row.push_back(accuracy("Top-5", result.top5));
  row.push_back({"Loss", result.loss ? format("{:.4f}", *result.loss) : "none",
                 result.loss ? "mean cross-entropy" : "the scores are no probabilities"});
  row.push_back({"Samples", grouped_text(result.samples)});
  if (result.answers != result.samples)
    row.push_back({"Places", grouped_text(result.answers), "each with a class"});
  page.add(figures(row));
  page.add_heading("Classes", "Those that have samples, the least accurate first.");
  page.add(classes_part(result.classes));
  if (result.conditions.board) add_board(page, *result.conditions.board);
}

}  // namespace skerry
