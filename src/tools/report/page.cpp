#include "tools/report/page.h"

#include <algorithm>
#include <array>

namespace skerry {
namespace {

using Fit = Table::Fit;

const char* class_of(Tone tone) {
  constexpr std::array names = {"plain", "strong", "faint", "warning", "error"};
  return names[static_cast<int>(tone)];
}

Markup cell(std::string_view whole, Fit fit) {
  if (fit == Fit::right) return markup("<td class='right'>{}</td>", whole);
  const std::string text = excerpt(whole, 300, fit == Fit::name ? Keep::end : Keep::start);
  // Lines break between the parts of a nested name or a fused operator, and only then elsewhere.
  constexpr std::size_t longest_part = 32;
  Markup parts;
  bool unwieldy = false;
  for (std::string_view rest = text; !rest.empty();) {
    const std::size_t length = std::min(rest.find_first_of("/+"), rest.size() - 1) + 1;
    unwieldy |= length > longest_part;
    parts += markup(length < rest.size() ? "{}<wbr/>" : "{}", rest.substr(0, length));
    rest.remove_prefix(length);
  }
  const bool wraps = fit != Fit::left && text.size() > longest_part / 2;
  const char* kind = unwieldy || (wraps && fit == Fit::name) ? "words long" : wraps ? "words" : "";
  return markup("<td class='{}'>{}</td>", kind, parts);
}

/// Whether each row must be folded into several lines on a phone. A few columns of numbers fit side
/// by side.
bool folds_on_a_phone(const std::vector<Table::Column>& columns) {
  const auto count = [&](Fit fit) { return std::ranges::count(columns, fit, &Table::Column::fit); };
  const auto all = std::ssize(columns);
  const auto texts = all - count(Fit::right);
  return count(Fit::name) > 0 ? all > 3 || texts > 2 : all > 6 || (all > 5 && texts > 0);
}

}  // namespace

std::filesystem::path graph_file(const std::filesystem::path& page) {
  return page.native() + ".dot";
}

void Page::set_title(std::string_view kind, const std::filesystem::path& subject) {
  kind_ = kind;
  // A shell completes a folder's name with a slash.
  subject_ = (subject.has_filename() ? subject : subject.parent_path()).filename();
}

void Page::add_heading(std::string_view title, std::string_view remark) {
  ++sections_;
  contents_ += markup("<a href='#section-{}'>{}</a>", sections_, title);
  body_ += markup("<h2 id='section-{}'>{}</h2>\n", sections_, title);
  if (!remark.empty()) add_note(remark);
}

std::string Page::html() const {
  constexpr const char* pattern = R"(<!DOCTYPE html>
<html lang='en'>
<head>
<meta charset='utf-8'/>
<meta http-equiv='Content-Security-Policy' content="default-src 'none'; style-src 'unsafe-inline'"/>
<meta name='viewport' content='width=device-width, initial-scale=1'/>
<title>{1} · {0}</title>
<style>{2}</style>
</head>
<body>
<header><div><p>Skerry · {0}</p><h1>{1}</h1></div><nav>{3}</nav></header>
<main>
{4}</main>
</body>
</html>
)";
  return markup(pattern, kind_, subject_, Markup::trusted(page_style()), contents_, body_).source();
}

Markup figures(const std::vector<Figure>& figures) {
  Markup items;
  for (const auto& [title, value, detail] : figures) {
    items += markup("<div><dt>{}</dt><dd>{}</dd><dd>{}</dd></div>\n", title, value, detail);
  }
  return markup("<dl class='figures'>\n{}</dl>\n", items);
}

Markup note(std::string_view text, Tone tone) {
  return markup("<p class='note {}'>{}</p>\n", class_of(tone), text);
}

Markup beside(const Markup& left, const Markup& right) {
  return markup("<div class='beside'>\n{}{}</div>\n", left, right);
}

Markup bar(double fraction) {
  return markup("<span class='bar' style='width:{:.1f}%'></span>",
                fraction > 0 ? 100 * std::min(fraction, 1.0) : 0);
}

Markup html_table(const Table& table, const TableExtras& extras) {
  const std::vector<Table::Column>& columns = table.columns();
  const std::vector<double>& bars = extras.bars;
  const double largest = bars.empty() ? 0 : *std::ranges::max_element(bars);
  Markup heading;
  std::vector<Markup> rows(table.rows().size());
  for (std::size_t c = 0; c < columns.size(); ++c) {
    const auto& [title, fit] = columns[c];
    const auto is_blank = [c](const Table::Row& row) { return row.cells[c].empty(); };
    if (std::ranges::all_of(table.rows(), is_blank)) continue;
    const bool plot = largest > 0 && title == extras.bars_after;
    heading += markup(fit == Fit::right ? "<th class='right'>{}</th>" : "<th>{}</th>", title);
    if (plot) heading += markup("<th class='plot'></th>");
    for (std::size_t r = 0; r < rows.size(); ++r) {
      rows[r] += cell(table.rows()[r].cells[c], fit);
      if (!plot) continue;
      rows[r] += markup("<td class='plot'>{}</td>", bar(r < bars.size() ? bars[r] / largest : 0));
    }
  }

  Markup body;
  for (std::size_t r = 0; r < rows.size(); ++r) {
    const Markup id =
        extras.anchor.empty() ? Markup() : markup(" id='{}'", row_id(extras.anchor, r));
    body += markup("<tr{} class='{}'>{}</tr>\n", id, class_of(table.rows()[r].tone), rows[r]);
  }
  const Markup start = table.has_heading()
                           ? markup("<table class='{}'><thead><tr>{}</tr></thead>",
                                    folds_on_a_phone(columns) ? "folds" : "", heading)
                           : markup("<table class='facts'>");
  return markup("<div class='card'>{}<tbody>\n{}</tbody></table></div>\n", start, body);
}

std::string row_id(std::string_view anchor, std::size_t row) {
  return format("{}-{}", anchor, row + 1);
}

}  // namespace skerry
