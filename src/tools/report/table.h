#pragma once

#include <span>
#include <string>
#include <vector>

#include "tools/report/style.h"

namespace skerry {

/// Text in aligned columns. Cells may hold any bytes: they are escaped here.
class Table {
 public:
  enum class Fit {
    left,
    right,
    prose,  ///< As `left`, but loses its end if the terminal is too narrow for the table
    name,   ///< The same, but loses its start: nested names differ most near their ends
  };
  struct Column {
    std::string title;  ///< If no column has one, there is no heading
    Fit fit = Fit::left;
  };
  struct Row {
    std::vector<std::string> cells;
    Tone tone;
  };

  explicit Table(const std::vector<Column>& columns, int indent = 0);

  /// Takes a cell for each column. A column with nothing but its title is left out.
  void add(std::vector<std::string> cells, Tone tone = Tone::plain);

  std::string text(const Style& style) const;

  /// The cells of a row as "Title: cell", without the first cell and the empty ones.
  std::vector<std::string> facts(std::size_t row) const;

  const std::vector<Column>& columns() const { return columns_; }
  bool has_heading() const { return has_heading_; }

  /// Without the heading.
  std::span<const Row> rows() const { return std::span(rows_).subspan(has_heading_ ? 1 : 0); }

 private:
  std::vector<int> widths(int limit) const;

  std::vector<Column> columns_;
  std::vector<Row> rows_;
  bool has_heading_ = false;
  int indent_;
};

}  // namespace skerry
