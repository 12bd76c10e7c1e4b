#include <algorithm>
#include <iomanip>
#include <numeric>
#include <optional>
#include <sstream>

#include "core/base/prefer.h"
#include "core/base/text.h"
#include "tools/data/truth/labels.h"
#include "tools/data/truth/text_table.h"

namespace skerry {
namespace {

using Names = std::vector<std::string>;

std::vector<Line> lines_of(std::string_view text, std::optional<Line> (Lines::*next)()) {
  std::vector<Line> all;
  for (Lines lines(text); const auto line = (lines.*next)();) {
    require(std::ssize(all) < max_classes + max_lines_above, "it has more than {} labels",
            max_classes);
    all.push_back(*line);
  }
  return all;
}

/// One label without the quotes and separators that a spreadsheet leaves. "n01440764 tench" gives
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

/// The columns of a header that hold the index, if any does, and the name.
struct Columns {
  std::optional<std::size_t> index;
  std::size_t name = 0;
};

std::optional<Columns> columns_of(const Row& header, const Row& first) {
  const auto word = [&](std::size_t c) { return heading_word(header.cell(c)); };
  const auto heading = [&](std::size_t c) { return heading_of(header.cell(c)); };
  const auto is_number = [&](std::size_t c) { return is_whole(first.cell(c)); };
  const auto is_index = [&](std::size_t c) {
    return word(c).ends_with("id") || word(c).ends_with("index") || word(c).ends_with("idx");
  };
  const auto is_name = [&](std::size_t c) { return word(c).ends_with("name"); };

  // A title may look like a header, but has the real one below it.
  if (std::ranges::any_of(header.cells, is_whole) || first.cells.size() < 2 ||
      std::ranges::count_if(first.cells, is_heading) > 1)
    return {};

  std::vector<std::size_t> names(header.cells.size());
  std::iota(names.begin(), names.end(), 0);
  std::vector<std::size_t> indices = names;
  std::erase_if(names, [&](std::size_t c) {
    return is_index(c) || (!is_name(c) && heading(c) != Heading::label);
  });
  if (names.empty()) return {};
  prefer(names, is_name);
  prefer(names, [&](std::size_t c) { return !is_number(c); });
  std::erase_if(indices, [&](std::size_t c) { return c == names[0] || !is_number(c); });
  const auto heads_index = [&](std::size_t c) {
    return heading(c) == Heading::id || heading(c) == Heading::label;
  };
  const bool has_index_heading = std::ranges::any_of(indices, heads_index);
  // Other numbers, such as a count of samples, are no index. A first column usually is.
  std::erase_if(indices,
                [&](std::size_t c) { return has_index_heading ? !heads_index(c) : c > 0; });
  // In "label,description" and "name,code", the number is the index all the same.
  if (indices.empty() && (is_number(names[0]) || (header.cells.size() == 2 && is_number(1))))
    return {};
  require(indices.size() < 2 || first.cell(indices[0]) == first.cell(indices[1]),
          "it is not clear which of its columns is the classes' index; remove the other");
  return Columns{indices.empty() ? std::nullopt : std::optional(indices[0]), names[0]};
}

/// The classes, if a header such as "index,id,display_name" tells which column to show.
std::optional<ClassNames> from_headed_table(std::string_view text, char separator) {
  Rows rows(text, separator);
  Row header;
  std::optional<Columns> columns;
  const Row* row = nullptr;
  try {
    for (Index i = 0; i <= max_lines_above && (row = rows.next()) != nullptr; ++i) {
      if (header.cells.size() > 1) columns = columns_of(header, *row);
      if (columns) break;
      header = *row;
    }
  } catch (const RowError&) {
    return {};  // A wrong separator can unbalance the quotes.
  }
  if (!columns) return {};
  ClassNames classes;
  for (; row != nullptr; row = rows.next()) {
    const auto index =
        columns->index ? parse_whole(row->cell(*columns->index)) : std::ssize(classes);
    require(index && !row->cell(columns->name).empty(),
            "line {} lacks an index or a name; correct or remove it", row->line.number);
    Names names = {std::string(row->cell(columns->name))};
    // A name may hold the separator even without quotes.
    if (row->cells.size() > header.cells.size() && header.cells.size() == 2 && columns->index) {
      if (const auto entry = entry_in(row->line.text, separator, *columns->index == 0))
        names = entry->names;
    }
    put_class(classes, *index, std::move(names));
  }
  return classes;
}

/// Whether numbers that a space or a colon sets off are parts of the names, as in "0 fingers" and
/// "1 finger", "class 0" and "class 1", or "0 km/h" and "30 km/h".
bool are_parts_of_names(const std::vector<Entry>& entries) {
  std::map<std::string, std::size_t> counts;
  for (const Entry& entry : entries) {
    // A plural counts as its singular.
    std::string stem = entry.names.back();
    if (stem.size() > 3 && stem.ends_with("ies")) stem.replace(stem.size() - 3, 3, "y");
    stem.erase(stem.find_last_not_of("es") + 1);
    if (++counts[stem] * 2 > entries.size() && !stem.empty()) return true;
  }
  return std::ranges::count(entries, 0, &Entry::index) != 1 ||
         std::ranges::max(entries, {}, &Entry::index).index >= 2 * std::ssize(entries);
}

/// The classes, if the lines are a table of index and name.
std::optional<ClassNames> from_table(const std::vector<Line>& lines, char separator,
                                     bool index_first) {
  std::vector<Entry> entries;
  Index above = 0;
  const Line* odd = nullptr;
  for (const Line& line : lines) {
    if (auto entry = entry_in(line.text, separator, index_first)) {
      // A truth or a class folder may use the whole line as the class's name.
      if (separator == ' ') entry->names.emplace(entry->names.begin(), trimmed(line.text));
      entries.push_back(std::move(*entry));
    } else if (entries.empty()) {
      ++above;
    } else if (!odd) {
      odd = &line;
    }
  }
  if (entries.size() < 2 || above > max_lines_above || entries.size() * 2 < lines.size()) return {};
  // "1 euro", "16:9" and "class 0" are names, so these two separators need more evidence.
  if ((separator == ' ' || separator == ':') && (above > 1 || odd || are_parts_of_names(entries)))
    return {};
  if (separator == ' ' && !index_first && entries[0].names.back() == entries[1].names.back())
    return {};
  if (odd) {
    fail("line {} ('{}') is not an index and a name, as the others are; correct or remove it",
         odd->number, trimmed(odd->text).substr(0, 80));
  }
  if (above > 0 && index_first && separator != ' ') {
    const std::string_view header = lines[above - 1].text;
    require(split(header, {&separator, 1}).size() <= 2,
            "it is not clear which of its columns holds the labels; head that one 'name'");
  }
  ClassNames classes;
  for (Entry& entry : entries) put_class(classes, entry.index, std::move(entry.names));
  return classes;
}

/// What is within Python's "['cat', 'dog']" or "{0: 'cat', 1: 'dog'}".
ClassNames from_python(std::string_view inner, bool is_dict) {
  std::istringstream in{std::string(inner)};
  const auto take = [&](char end) {
    std::string item;
    std::string rest;
    const int quote = (in >> std::ws).peek();
    if (quote == '"' || quote == '\'') in >> std::quoted(item, static_cast<char>(quote));
    std::getline(in, rest, end);
    return item + std::string(trimmed(rest));
  };
  ClassNames classes;
  while (!(in >> std::ws).eof() && in) {
    std::string key = is_dict ? take(':') : std::to_string(classes.size());
    std::string name = take(',');
    // torchvision's class_to_idx has the names for keys.
    if (!parse_whole(key) && parse_whole(name)) std::swap(key, name);
    require(parse_whole(key).has_value(),
            "'{}' is not the number of a class; save the labels as JSON", key.substr(0, 40));
    put_class(classes, *parse_whole(key), {std::move(name)});
  }
  return classes;
}

}  // namespace

ClassNames labels_from_lines(std::string_view text) {
  const std::string_view whole = trimmed(text);
  const std::string_view inner = whole.size() < 2 ? "" : whole.substr(1, whole.size() - 2);
  if (whole.starts_with('{') && whole.ends_with('}')) return from_python(inner, true);
  if (whole.starts_with('[') && whole.ends_with(']') && trimmed(inner).starts_with('\''))
    return from_python(inner, false);
  std::vector<Line> lines = lines_of(text, &Lines::next_of_table);
  ClassNames classes;
  if (lines.size() == 1) {
    const std::string_view line = lines[0].text;
    const std::size_t at = line.find_first_of("\t;,");
    if (at == std::string_view::npos) return {names_in(line)};
    Rows rows(line, line[at]);
    for (const std::string& cell : rows.next()->cells)
      put_class(classes, std::ssize(classes), {cell});
    return classes;
  }

  for (const char separator : std::string_view("\t;,|")) {
    if (auto table = from_headed_table(text, separator)) return *std::move(table);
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
  if (!padded) lines = lines_of(text, &Lines::next_of_text);
  for (const Line& line : lines) {
    Names names = names_in(line.text);
    // "Target" and "category" may well be classes.
    const std::string word = lowercase(names.back());
    const bool header = &line == lines.data() && heading_of(word) == Heading::label &&
                        (word.starts_with("label") || word.starts_with("class"));
    if (!header) put_class(classes, std::ssize(classes), std::move(names));
  }
  return classes;
}

}  // namespace skerry
