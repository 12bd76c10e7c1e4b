// Reads a truth in text. Unless it names the files, it has a row for each sample in their order.

#include <algorithm>
#include <limits>
#include <numeric>

#include "core/base/mapped.h"
#include "core/base/text.h"
#include "tools/data/text/decode.h"
#include "tools/data/truth/class_columns.h"
#include "tools/data/truth/truth.h"

namespace skerry {
namespace {

/// The first separator that most lines contain. A single line proves nothing, since a title or a
/// label may contain any.
char separator_of(std::string_view text) {
  for (const char separator : std::string_view("\t;,|")) {
    if (text.find(separator) == text.npos) continue;
    Index lead = 0;
    for (Lines lines(text); const auto line = lines.next_of_table();)
      lead += line->text.find(separator) != text.npos ? 1 : -1;
    if (lead >= 0) return separator;
  }
  return ' ';
}

/// Follows a column, to tell whether it counts the rows.
class RowNumbers {
 public:
  void add(std::string_view cell) {
    const std::optional<Index> number = parse_whole(cell);
    run_ = !number ? 0 : run_ > 0 && *number == last_ + 1 ? run_ + 1 : 1;
    if (!number) return;
    last_ = *number;
    least_ = std::min(least_, last_);
    most_ = std::max(most_, last_);
  }

  /// Whether the last `count` go 0, 1, 2, ... or 1, 2, 3, ...
  bool count_up(Index count) const {
    return run_ >= count && (last_ == count || last_ == count - 1);
  }

  /// Whether they span those numbers, but in another order.
  bool are_shuffled(Index count) const {
    return !count_up(count) && (least_ == 0 || least_ == 1) && most_ - least_ + 1 == count;
  }

 private:
  Index run_ = 0;
  Index last_ = 0;
  Index least_ = std::numeric_limits<Index>::max();
  Index most_ = 0;
};

std::vector<Index> from_columns(std::string_view text, char separator, const Row& header,
                                const Dataset& data, const Labels& labels) {
  Rows rows(text, separator);
  const Row* row = rows.next(header.line.number);
  if (row == nullptr) check_count(0, data.size());
  const Line first = row->line;
  require(row->cells.size() <= header.cells.size(),
          "line {} has more cells than the header has headings; head every column", first.number);
  std::vector<std::size_t> all(header.cells.size());
  std::iota(all.begin(), all.end(), 0);
  const std::vector<std::size_t> columns = class_columns(all, header, *row);
  std::map<std::size_t, RowNumbers> ids;
  for (const std::size_t c : all) {
    const Heading heading = heading_of(header.cells[c]);
    const bool may_count = heading == Heading::id || heading == Heading::none || c == 0;
    if (may_count && std::ranges::count(columns, c) == 0) ids[c] = {};
  }

  ClassCells classes(labels, header.cell(columns[0]));
  Index count = 0;
  for (; row != nullptr; row = rows.next()) {
    if (++count > data.size()) continue;
    classes.add(class_cell(*row, columns, labels), row->line.number);
    for (auto& [column, numbers] : ids) numbers.add(row->cell(column));
  }
  // A table must not depend on the order of the files in a folder unless it numbers its rows.
  const bool is_folder = data.size() > 1 && data.file(0) != data.file(1);
  if (is_folder && !ids.empty() &&
      std::ranges::none_of(ids, [&](const auto& id) { return id.second.count_up(classes.size()); }))
    names_no_file(data, first);
  check_count(count, data.size());
  for (const auto& [column, numbers] : ids) {
    require(!numbers.are_shuffled(count) || heading_of(header.cell(column)) == Heading::other,
            "it is ambiguous: column {} numbers the samples, but not in the order of the lines; "
            "sort the table by it if the data is in that order, and else remove it",
            column + 1);
  }
  return std::move(classes).finish();
}

/// Reads lines that each have a class: alone, after the row's number, or one-hot.
class LineReader {
 public:
  LineReader(const Labels& labels, std::string_view heading, bool is_numbered)
      : labels_(labels), classes_(labels, heading), is_numbered_(is_numbered) {}

  /// False if the row has no class.
  bool add(const Row& row) {
    Cells cells = row.cells;
    std::erase(cells, "");
    if (cells.size() == 1) return !is_numbered_ && classes_.add(cells[0]);
    if (const auto named = labels_.classes_named(trimmed(row.line.text));
        !named.empty() && (!is_numbered_ || row.line.text.find(',') == std::string::npos))
      return classes_.add(trimmed(row.line.text));
    if (is_numbered_) return cells.size() == 2 && parse_whole(cells[0]) && classes_.add(cells[1]);
    const auto number = [](const std::string& cell) { return parse_number(cell).value_or(-1); };
    const std::optional<Index> hot = hot_class(mapped(cells, number));
    if (hot) classes_.add_index(cells.size() == order_.size() ? order_[*hot] : *hot);
    return hot.has_value();
  }

  /// One-hot columns that are headed by labels may be in any order.
  void add_heading(const Row& row) {
    order_.clear();
    for (const std::string& cell : row.cells) {
      if (const auto named = labels_.classes_named(cell); named.size() == 1)
        order_.push_back(named[0]);
    }
  }

  ClassCells& classes() { return classes_; }

 private:
  const Labels& labels_;
  ClassCells classes_;
  bool is_numbered_;
  std::vector<Index> order_;
};

std::vector<Index> from_lines(std::string_view text, char separator, const Dataset& data,
                              const Labels& labels) {
  Index count = 0;
  RowNumbers numbers;
  std::string heading;
  for (Rows rows(text, separator); const Row* row = rows.next(); ++count) {
    numbers.add(row->cells.size() > 1 ? row->cell(0) : "");
    if (count < max_lines_above && heading_of(unquoted(row->line.text)) == Heading::label)
      heading = unquoted(row->line.text);
  }
  LineReader reader(labels, heading, data.size() >= 3 && numbers.count_up(data.size()));
  ClassCells& classes = reader.classes();
  const Index spare = std::min(count - data.size(), max_lines_above);
  Index above = 0;
  for (Rows rows(text, separator); const Row* row = rows.next();) {
    if (classes.size() > data.size()) check_count(count - above, data.size());
    const std::string_view line = trimmed(row->line.text);
    const bool heads = classes.size() == 0 && unquoted(line) == heading;
    if (!(heads && above < spare) && reader.add(*row)) continue;
    if (classes.size() == 0 && (above++ < spare || heads)) {
      reader.add_heading(*row);
    } else if (std::ranges::any_of(split(line.substr(0, 4096), separators),
                                   [](auto part) { return has_data_ending(unquoted(part)); })) {
      names_no_file(data, row->line);
    } else {
      classes.add(line, row->line.number);
    }
  }
  check_count(classes.size(), data.size());
  return std::move(classes).finish();
}

/// Gives each class a line of its own, if they are all in one line or in a list such as "[2, 0,
/// 1]".
void unfold_list(std::string& text) {
  const std::string_view whole = trimmed(text);
  const bool is_list = whole.starts_with('[') && whole.find(']') == whole.size() - 1;
  Lines lines(text);
  const std::optional<Line> first = lines.next_of_table();
  if (!first || (!is_list && lines.next_of_table())) return;
  const std::size_t at = text.find_first_of("\t;,|");
  const char separator = at == text.npos ? ' ' : text[at];
  if (is_heading(first->text.substr(0, first->text.find(separator)).substr(0, 80))) return;
  std::ranges::replace_if(
      text, [&](char c) { return c == separator || c == '[' || c == ']'; }, '\n');
}

}  // namespace

std::vector<Index> parse_truth_text(ByteSpan bytes, const Dataset& data, const Labels& labels) {
  reject_placeholder(bytes);
  std::string text = decode_text(bytes);
  if (auto classes = classes_by_file(text, data, labels)) return *std::move(classes);
  if (data.size() > 1) unfold_list(text);
  const char separator = separator_of(text);
  const Row header = find_header(text, separator, labels);
  return header.cells.empty() ? from_lines(text, separator, data, labels)
                              : from_columns(text, separator, header, data, labels);
}

}  // namespace skerry
