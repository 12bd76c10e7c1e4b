#include <algorithm>

#include "core/base/text.h"
#include "tools/commands/common/report.h"
#include "tools/commands/run/command.h"
#include "tools/report/numbers.h"
#include "tools/report/page.h"

namespace skerry {
namespace {

using enum Table::Fit;

constexpr int margin = 2;

std::string score_text(const RunResult& result, double score) {
  return result.scores == ScoreKind::integers ? format("{:.0f}", score) : percent_text(score, 2);
}

Table outputs_table(const RunResult::Item& item, int indent = 0) {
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

std::string top_text(const RunResult& result, const RunResult::Item& item, const Style& style) {
  if (item.top.empty()) {
    return style.line("  not ranked: the scores hold NaN or infinity", Tone::warning);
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
      values += style.line(
          format("  {} = {}{}", output.value.name, join(output.first_values), all ? "" : ", ..."));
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

Markup ranking_part(const RunResult& result, std::span<const RunResult::Item> items) {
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

Json output_json(const OutputSummary& output) {
  Json json = value_json(output.value);
  const auto& statistics = output.statistics;
  json["min"] = statistics ? Json(statistics->min) : Json();
  json["max"] = statistics ? Json(statistics->max) : Json();
  json["mean"] = statistics ? Json(statistics->mean) : Json();
  json["nans"] = output.nans;
  return json;
}

Json file_json(const WrittenFile& file) {
  Json json = value_json(file.value);
  json["path"] = file.path;
  return json;
}

Json item_json(const RunResult::Item& item, const std::vector<std::string>& labels) {
  Json top = Json::array();
  for (const auto& [index, score] : item.top) {
    top.push_back({{"index", index},
                   {"label", labels.empty() ? std::to_string(index) : labels[index]},
                   {"score", score}});
  }
  Json json = {{"input", item.input}, {"top", std::move(top)}};
  if (!item.outputs.empty()) json["outputs"] = mapped(item.outputs, output_json);
  return json;
}

}  // namespace

void write_text(const RunResult& result, const Style& style, Sink out) {
  for (const RunResult::Item& item : result.items) {
    if (&item != result.items.data()) out("\n");
    out(style.line(item.input));
    out(result.scores ? top_text(result, item, style) : outputs_text(item, style));
  }
  if (!result.files.empty()) out("\n" + files_text(result.files, style));
  out(result.conditions.text(style));
}

// There may be millions of items, so they are written one at a time, a line each.
void write_json(const RunResult& result, Sink out) {
  out("{\n  \"results\": [");
  for (const RunResult::Item& item : result.items) {
    out(&item == result.items.data() ? "\n    " : ",\n    ");
    out(item_json(item, result.labels).text());
  }
  out("\n  ]");
  Json rest = {{"score_kind", result.scores ? Json(name_of(*result.scores)) : Json()},
               {"files", mapped(result.files, file_json)}};
  rest.update(result.conditions.json());
  for (const auto& [key, value] : std::get<Json::Object>(rest.value()))
    out(format(",\n  \"{}\": {}", key, value.text()));
  out("\n}\n");
}

void write_page(const RunResult& result, Page& page) {
  constexpr Index most_items = 1000;
  const Index count = std::ssize(result.items);
  const auto items = std::span(result.items).first(std::min(count, most_items));
  page.set_title("Results", result.path);
  result.conditions.add_notes(page);
  if (count > most_items) {
    page.add_note(format("These are the first {} of {}; --json has all.", grouped_text(most_items),
                         grouped_text(count)));
  }
  if (result.scores) {
    page.add(ranking_part(result, items));
  } else {
    for (const RunResult::Item& item : items) {
      page.add_note(item.input);
      page.add(html_table(outputs_table(item)));
    }
  }
  if (result.conditions.board) add_board(page, *result.conditions.board);
}

}  // namespace skerry
