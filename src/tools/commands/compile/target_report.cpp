#include "tools/commands/compile/target_report.h"

#include "core/base/dtype.h"
#include "core/base/text.h"
#include "tools/report/numbers.h"

namespace skerry {

TargetReport::TargetReport(const Target& chip)
    : target(&chip), summary({{"", Table::Fit::left}, {"", Table::Fit::prose}}) {
  summary.add({"Target", format("{}: {}", chip.name, chip.summary)});
}

std::string TargetReport::text(const Style& style) const {
  std::string text;
  for (const Table& table : tables) {
    if (!table.rows().empty()) text += table.text(style) + "\n";
  }
  text += summary.text(style) + "\n";
  for (const std::string& line : caveats) text += style.paint(line, Tone::faint) + "\n";
  return text;
}

void TargetReport::add_overview(Page& page) const {
  page.add(skerry::figures(figures));
  if (!caveats.empty()) page.add_note(join(caveats, " "));
  page.add(html_table(summary));
}

Json json_of(const TargetReport& report) {
  Json json = {{"format_version", 1}, {"target", report.target->name}};
  json.update(report.json);
  return json;
}

Json json_of(const std::vector<UnsupportedNode>& nodes) {
  return mapped(nodes, [](const UnsupportedNode& node) -> Json {
    return {{"name", node.name}, {"op", node.op}, {"reason", node.reason}};
  });
}

Table unsupported_table(const char* title, const std::vector<UnsupportedNode>& nodes,
                        Table::Fit reasons) {
  Table table({{title, Table::Fit::name}, {"Operator"}, {"Why", reasons}});
  for (const auto& [name, op, reason] : nodes) table.add({name, op, reason});
  return table;
}

Json port_json(const std::string& name, const Json& shape, const QuantParams& quant,
               bool shows_scale) {
  return {{"name", name},
          {"dtype", name_of(quant.dtype)},
          {"shape", shape},
          {"scale", shows_scale ? Json(quant.scale()) : Json()},
          {"zero", shows_scale ? Json(quant.zero_point()) : Json()}};
}

Strings port_row(const std::string& first, const std::string& second, const std::string& shape,
                 const QuantParams& quant, bool shows_scale) {
  return {first,
          second,
          std::string(name_of(quant.dtype)),
          shape,
          shows_scale ? format("{:.6g}", quant.scale()) : "",
          shows_scale ? std::to_string(quant.zero_point()) : ""};
}

std::string kibibytes_text(Index bytes) { return format("{:.1f} KiB", ratio(bytes, 1024)); }

}  // namespace skerry
