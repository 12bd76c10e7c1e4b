#include "tools/data/truth/class_columns.h"

#include <algorithm>

#include "core/base/prefer.h"
#include "core/base/text.h"
#include "tools/data/files/data_file.h"

namespace skerry {
namespace {

std::optional<Index> number_in(std::string_view cell) {
  // A decimal comma, as in "3,0"; but "1,000" may be a thousand.
  if (cell.ends_with(",0") || cell.ends_with(",00")) cell = cell.substr(0, cell.rfind(','));
  return parse_whole(cell);
}

}  // namespace

Row find_header(std::string_view text, char separator, const Labels& labels) {
  const auto heads = [&](const std::string& cell) {
    return is_heading(cell) && labels.classes_named(cell).empty();
  };

  const bool is_spaced = separator == ' ';
  Row header;
  Row above;
  Rows rows(text, separator);
  for (Index i = 0; i <= max_lines_above; ++i) {
    const Row* next = rows.next();
    const Row row = next != nullptr ? *next : Row();
    // Where spaces separate, a title's words are cells too, and "class name" may be one heading.
    const bool is_one_heading = is_spaced && is_heading(above.line.text) &&
                                (row.cells.size() < 2 || !std::ranges::all_of(row.cells, is_whole));
    if (above.cells.size() > 1 && !is_one_heading &&
        std::ranges::none_of(above.cells, has_data_ending) &&
        std::ranges::count_if(above.cells, heads) > (is_spaced ? 1 : 0))
      header = above;
    above = row;
  }
  return header;
}

std::vector<std::size_t> class_columns(std::vector<std::size_t> columns, const Row& header,
                                       const Row& first) {
  const auto heading = [&](std::size_t c) { return heading_of(header.cell(c)); };
  const auto is_label = [&](std::size_t c) { return heading(c) == Heading::label; };
  const auto is_number = [&](std::size_t c) { return is_whole(first.cell(c)); };
  prefer(columns, is_label);
  // A data frame's row numbers have no heading.
  prefer(columns, [&](std::size_t c) { return heading(c) != Heading::none; });
  prefer(columns, [&](std::size_t c) { return heading(c) != Heading::id || !is_number(c); });
  std::ranges::sort(columns, {}, [&](std::size_t c) { return std::pair(!is_number(c), c); });
  const bool is_pair = columns.size() == 2 && is_label(columns[0]) && is_number(columns[0]) &&
                       !is_number(columns[1]);
  require(columns.size() == 1 || is_pair,
          "it is not clear which of the columns in line {} is the class; head only that one "
          "'label', or remove the others",
          first.line.number);
  return columns;
}

std::string_view class_cell(const Row& row, std::span<const std::size_t> columns,
                            const Labels& labels) {
  const std::string_view cell = row.cell(columns[0]);
  if (columns.size() == 1) return cell;
  const std::vector<Index> named = labels.classes_named(row.cell(columns[1]));
  if (!named.empty() && std::ranges::count(named, parse_whole(cell).value_or(-1)) == 0) {
    fail(
        "line {} gives the class as {} and as '{}', which the labels make class {}; remove the "
        "column that is not in the model's order",
        row.line.number, cell, row.cell(columns[1]), named[0]);
  }
  return cell;
}

std::optional<Index> hot_class(std::span<const double> row) {
  const auto one = std::ranges::find(row, 1.0);
  if (one == row.end() || std::ranges::count(row, 0.0) + 1 != std::ssize(row)) return {};
  return one - row.begin();
}

void check_count(Index count, Index samples) {
  require(count == samples, "it has classes for {} samples, but the data has {}", count, samples);
}

void names_no_file(const Dataset& data, const Line& line) {
  fail("it gives no class for any file of the data, such as '{}'; line {} is '{}'",
       data.file(0).string(), line.number, trimmed(line.text).substr(0, 80));
}

ClassCells::ClassCells(const Labels& labels, std::string_view heading)
    : labels_(labels), heading_(heading_word(heading)) {
  for (Index i = 0; i < labels.size(); ++i) {
    if (const auto number = number_in(labels.name(i))) by_number_.emplace(*number, i);
  }
}

std::optional<Index> ClassCells::find(std::string_view cell) const {
  const auto number = number_in(cell);
  return number ? number : labels_.find(cell);
}

bool ClassCells::add(std::string_view cell) {
  const auto number = number_in(cell);
  const auto index = number ? number : labels_.find(cell);
  if (!index) return false;
  has_words_ |= !number;
  if (number) {
    const auto named = by_number_.find(*number);
    could_be_indices_ &= *number >= 0 && *number < labels_.size();
    could_be_names_ &= named != by_number_.end();
    if (could_be_names_) {
      const Index other = labels_.find(cell).value_or(named->second);
      if (other != *number) as_names_.emplace_back(size(), other);
    }
  }
  classes_.push_back(*index);
  return true;
}

void ClassCells::add(std::string_view cell, Index line) {
  require(!cell.empty(), "line {} has no class; add one, or leave that sample out", line);
  require(add(cell), "line {}: '{}' is not the number of a class{}", line, cell.substr(0, 80),
          labels_.empty() ? "; to give classes by name, add --labels" : ", nor one of the labels");
}

std::vector<Index> ClassCells::finish() && {
  const bool is_headed_index = heading_.ends_with("index") || heading_.ends_with("idx");
  if (as_names_.empty() || !could_be_names_ || is_headed_index) return std::move(classes_);
  const auto [first, named] = as_names_[0];
  require(!could_be_indices_ || has_words_ || heading_.find("name") != std::string::npos,
          "it is ambiguous: {0} may be the class of index {0}, or the one that the labels name "
          "'{1}', whose index is {2}; head the column 'class_index' or 'class_name', or save the "
          "indices as a .npy of integers",
          classes_[first], labels_.name(named), named);
  for (const auto& [place, index] : as_names_) classes_[place] = index;
  return std::move(classes_);
}

}  // namespace skerry
