#include <algorithm>
#include <optional>

#include "base/text.h"
#include "data/label_formats.h"
#include "data/parse.h"
#include "data/text_table.h"

namespace skerry {
namespace {

using Names = std::vector<std::string>;

/// A title and a header may stand above a table.
constexpr std::size_t max_lines_above = 5;

/// One label, less the quotes and the separators that a spreadsheet leaves; "n01440764 tench" has
/// two names.
Names names_in(std::string_view text) {
  text = trimmed(text);
  if (text.size() == 1) return {std::string(text)};
  text = text.substr(0, text.find_last_not_of(",;\t ") + 1);
  text.remove_prefix(std::min(text.find_first_not_of(",;\t "), text.size()));
  constexpr std::size_t id_size = 9;
  if (text.size() > id_size + 1 && text[0] == 'n' && parse_whole(text.substr(1, id_size - 1)) &&
      separators.find(text[id_size]) != std::string_view::npos) {
    return {std::string(text.substr(0, id_size)), unquoted(text.substr(id_size + 1))};
  }
  return {unquoted(text)};
}

struct Entry {
  Index index = 0;
  Names names;
};

/// "0,cat", or "cat,0". The name may hold the separator.
std::optional<Entry> entry_in(std::string_view line, char separator, bool index_first) {
  line = trimmed(line);
  line = line.substr(0, line.find_last_not_of(std::string{separator, ' '}) + 1);
  line.remove_prefix(std::min(line.find_first_not_of(separator), line.size()));
  const std::size_t at = index_first ? line.find(separator) : line.rfind(separator);
  if (at == std::string_view::npos) return {};
  const std::string_view left = line.substr(0, at);
  const std::string_view right = line.substr(at + 1);
  const auto index = parse_whole(unquoted(index_first ? left : right));
  if (!index) return {};
  return Entry{*index, names_in(index_first ? right : left)};
}

/// A table such as "index,id,display_name", whose header tells which column to show.
ClassNames from_wide_table(std::span<const Line> lines, const Cells& header, char separator) {
  const auto shown = std::find_if(header.begin() + 1, header.end(), [](const std::string& cell) {
    return lowercase(cell).ends_with("name");
  });
  const auto column = shown != header.end()
                          ? shown
                          : std::find_if(header.begin() + 1, header.end(), is_class_heading);
  require(column != header.end(),
          "it is not clear which of its columns holds the labels; head that one 'name'");
  ClassNames classes;
  for (const auto& [number, text] : lines) {
    const Cells cells = split_cells(text, separator);
    const auto index = cells.empty() ? std::nullopt : parse_whole(cells[0]);
    require(index && column - header.begin() < std::ssize(cells),
            "line {} lacks an index or a name; correct or remove it", number);
    put_class(classes, *index, {cells[column - header.begin()]});
  }
  return classes;
}

/// The classes, if the lines are a table of index and name.
std::optional<ClassNames> from_table(const std::vector<Line>& lines, char separator,
                                     bool index_first) {
  std::vector<Entry> entries;
  std::size_t above = 0;
  const Line* odd = nullptr;
  for (const Line& line : lines) {
    if (auto entry = entry_in(line.text, separator, index_first)) {
      entries.push_back(std::move(*entry));
    } else if (entries.empty()) {
      ++above;
    } else if (!odd) {
      odd = &line;
    }
  }
  if (entries.size() < 2 || above > max_lines_above || entries.size() * 2 < lines.size()) return {};
  // "1 euro", "16:9" and "class 0" are names, so these two separators need more evidence.
  const bool from_zero = std::ranges::count(entries, 0, &Entry::index) == 1;
  if ((separator == ' ' || separator == ':') && (!from_zero || above > 1 || odd)) return {};
  if (separator == ' ' && !index_first && entries[0].names == entries[1].names) return {};
  if (odd) {
    fail("line {} ('{}') is not an index and a name, as the others are; correct or remove it",
         odd->number, trimmed(odd->text).substr(0, 80));
  }
  if (above > 0 && index_first && separator != ' ') {
    const Cells header = split_cells(lines[above - 1].text, separator);
    if (std::ssize(header) - std::ranges::count(header, "") > 2) {
      return from_wide_table(std::span(lines).subspan(above), header, separator);
    }
  }
  ClassNames classes;
  for (Entry& entry : entries) put_class(classes, entry.index, std::move(entry.names));
  return classes;
}

/// "0: 'cat', 1: 'dog'", on any number of lines.
ClassNames from_python_dict(std::string_view text) {
  ClassNames classes;
  while (!trimmed(text).empty()) {
    const std::size_t colon = text.find(':');
    const auto index = parse_whole(unquoted(text.substr(0, colon)));
    require(colon != std::string_view::npos && index.has_value(),
            "'{}' does not start with the number of a class; save the labels as JSON",
            trimmed(text).substr(0, 40));
    text = trimmed(text.substr(colon + 1));
    put_class(classes, *index, {take_cell(text, ',')});
  }
  return classes;
}

}  // namespace

ClassNames labels_from_lines(std::string_view text) {
  // Python's way to print a dict or a list.
  const std::string_view whole = trimmed(text);
  const std::string_view inner = whole.size() < 2 ? "" : whole.substr(1, whole.size() - 2);
  if (whole.starts_with('{') && whole.ends_with('}')) return from_python_dict(inner);
  if (whole.starts_with('[') && whole.ends_with(']') && trimmed(inner).starts_with('\'')) {
    text = inner;
  }
  std::vector<Line> lines = table_lines(text);
  ClassNames classes;
  if (lines.size() == 1) {
    const std::string_view line = lines[0].text;
    const std::size_t at = line.find_first_of("\t;,");
    if (at == std::string_view::npos) return {names_in(line)};
    for (std::string& cell : split_cells(line, line[at])) {
      put_class(classes, std::ssize(classes), {std::move(cell)});
    }
    return classes;
  }

  for (const bool index_first : {true, false}) {
    for (const char separator : separators) {
      if (auto table = from_table(lines, separator, index_first)) return *std::move(table);
    }
  }
  // A lone comma is a label, as in an alphabet, unless the other lines are padded with commas.
  const bool padded = std::ranges::all_of(lines, [](const Line& line) {
    const std::string_view content = trimmed(line.text);
    return content.ends_with(',') || content.ends_with(';');
  });
  if (!padded) lines = text_lines(text);
  for (const Line& line : lines) {
    Names names = names_in(line.text);
    // "Target" and "category" may well be classes.
    const std::string word = lowercase(names.back());
    const bool header = &line == lines.data() && is_class_heading(word) &&
                        (word.starts_with("label") || word.starts_with("class"));
    if (!header) put_class(classes, std::ssize(classes), std::move(names));
  }
  return classes;
}

}  // namespace skerry
