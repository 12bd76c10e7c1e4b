#include "data/text_table.h"

#include <algorithm>

#include "base/text.h"
#include "data/parse.h"

namespace skerry {
namespace {

constexpr std::size_t none = std::string_view::npos;

bool is_comment(std::string_view line) {
  return line.starts_with("# ") || (line.size() <= 5 && lowercase(line).starts_with("sep="));
}

/// Where the quote that starts `text` is closed. A doubled or escaped quote does not close it.
std::size_t closing_quote(std::string_view text) {
  if (!text.starts_with('"') && !text.starts_with('\'')) return none;
  for (std::size_t i = 1; i < text.size(); ++i) {
    const bool before_quote = i + 1 < text.size() && text[i + 1] == text[0];
    if (before_quote && (text[i] == text[0] || text[i] == '\\')) {
      ++i;
    } else if (text[i] == text[0]) {
      return i;
    }
  }
  return none;
}

}  // namespace

std::vector<Line> text_lines(std::string_view text) {
  std::vector<Line> lines;
  for (Index number = 1; !text.empty(); ++number) {
    const std::size_t end = std::min(text.find_first_of("\r\n"), text.size());
    const std::string_view line = text.substr(0, end);
    text.remove_prefix(end);
    text.remove_prefix(text.starts_with("\r\r\n") ? 3
                       : text.starts_with("\r\n") ? 2
                       : text.empty()             ? 0
                                                  : 1);
    const std::string_view content = trimmed(line);
    if (!content.empty() && content != "\"\"" && !is_comment(content)) {
      lines.push_back({number, line});
    }
  }
  return lines;
}

std::vector<Line> table_lines(std::string_view text) {
  std::vector<Line> lines = text_lines(text);
  std::erase_if(lines,
                [](const Line& line) { return line.text.find_first_not_of("\t;,|\" ") == none; });
  return lines;
}

std::string take_cell(std::string_view& line, char separator) {
  const std::string_view stops = separator == ' ' ? " \t" : std::string_view(&separator, 1);
  line.remove_prefix(std::min(line.find_first_not_of(separator == ' ' ? stops : " "), line.size()));
  const std::size_t quote = closing_quote(line);
  const std::string_view cell =
      line.substr(0, line.find_first_of(stops, quote == none ? 0 : quote));
  line.remove_prefix(std::min(cell.size() + 1, line.size()));
  return unquoted(cell);
}

Cells split_cells(std::string_view line, char separator) {
  Cells cells;
  while (!line.empty()) cells.push_back(take_cell(line, separator));
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return cells;
}

std::string unquoted(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with("=\"")) text.remove_prefix(1);  // How Excel is told to keep leading zeros
  if (text.empty() || closing_quote(text) != text.size() - 1) return std::string(text);
  std::string inner;
  for (std::size_t i = 1; i + 1 < text.size(); ++i) {
    if (i + 2 < text.size() && text[i + 1] == text[0] && (text[i] == text[0] || text[i] == '\\'))
      ++i;
    inner += text[i];
  }
  return std::string(trimmed(inner));
}

bool is_class_heading(std::string_view cell) {
  constexpr std::string_view headings[] = {
      "label",   "labels",     "labelname", "labelid",    "class",       "classes",
      "classid", "classindex", "classidx",  "classname",  "classnames",  "classlabel",
      "target",  "truth",      "category",  "categoryid", "groundtruth", "truelabel"};
  std::string word = lowercase(cell);
  std::erase_if(word, [](char c) { return c == ' ' || c == '_' || c == '-' || c == '#'; });
  return std::ranges::count(headings, word) > 0;
}

}  // namespace skerry
