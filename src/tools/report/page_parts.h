#pragma once

#include <vector>

#include "tools/report/markup.h"
#include "tools/report/table.h"

// The parts of a page. Drawings of graphs are in diagram.h, and charts in charts/.

namespace skerry {

struct Figure {
  std::string title;
  std::string value;
  std::string detail;
};

/// A row of large numbers, the most important first.
Markup figures(const std::vector<Figure>& figures);

Markup note(std::string_view text, Tone tone = Tone::plain);

/// Side by side where there is room.
Markup beside(const Markup& left, const Markup& right);

/// A horizontal bar that fills that fraction of the available width.
Markup bar(double fraction);

struct TableExtras {
  std::string bars_after;    ///< The title of the column that `bars` illustrate
  std::vector<double> bars;  ///< One for each row, from the first on. The largest fills the column
  std::string anchor;        ///< If set, links can lead to each row, by `row_id`
};

/// A table as HTML. One without a heading is styled as a list of facts.
Markup html_table(const Table& table, const TableExtras& extras = {});

std::string row_id(std::string_view anchor, std::size_t row);

}  // namespace skerry
