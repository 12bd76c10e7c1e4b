#include "tools/data/truth/class_columns.h"

#include <algorithm>

#include "core/base/prefer.h"
#include "core/base/text.h"
#include "tools/data/files/data_file.h"

namespace skerry {

Row find_header(std::string_view text, char separator, const Labels& labels) {
  const auto is_heading = [&](const std::string& cell) {
    return heading_of(cell) > Heading::other && labels.classes_named(cell).empty();
  };
  const auto is_file = [](const std::string& cell) {
    return kind_by_name(cell) != FileKind::unknown;
  };
  const auto is_whole = [](const std::string& cell) { return parse_whole(cell).has_value(); };
  const bool is_spaced = separator == ' ';
  Row header;
  Row above;
  Rows rows(text, separator);
  for (Index i = 0; i <= max_lines_above; ++i) {
    const Row* next = rows.next();
    const Row row = next != nullptr ? *next : Row();
    // Where spaces separate, a title's words are cells too, and "class name" may be one heading.
    const bool is_one_heading = is_spaced && heading_of(above.line.text) > Heading::other &&
                                (row.cells.size() < 2 || !std::ranges::all_of(row.cells, is_whole));
    if (above.cells.size() > 1 && !is_one_heading && std::ranges::none_of(above.cells, is_file) &&
        std::ranges::count_if(above.cells, is_heading) > (is_spaced ? 1 : 0))
      header = above;
    above = row;
  }
  return header;
}

std::vector<std::size_t> class_columns(std::vector<std::size_t> columns, const Row& header,
                                       const Row& first) {
  const auto heading = [&](std::size_t c) { return heading_of(header.cell(c)); };
  const auto is_label = [&](std::size_t c) { return heading(c) == Heading::label; };
  const auto is_number = [&](std::size_t c) { return parse_whole(first.cell(c)).has_value(); };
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

void names_no_file(const Dataset& data, const Line& line) {
  fail("it gives no class for any file of the data, such as '{}'; line {} is '{}'",
       data.file(0).string(), line.number, trimmed(line.text).substr(0, 80));
}

}  // namespace skerry
