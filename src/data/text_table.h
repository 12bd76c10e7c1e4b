#pragma once

#include <string>
#include <vector>

#include "base/shape.h"

namespace skerry {

struct Line {
  Index number = 0;  ///< From 1, as an editor counts
  std::string_view text;
};

using Cells = std::vector<std::string>;

/// The separators that tables are saved with, most telling first. A space stands for any run of
/// spaces and tabs.
inline constexpr std::string_view separators = "\t;,|: ";

/// The lines that are not blank, nor a `# comment`, nor Excel's `sep=;`.
std::vector<Line> text_lines(std::string_view text);

/// The same, without rows that are only separators.
std::vector<Line> table_lines(std::string_view text);

/// Removes the first cell from `line`, and returns it trimmed and without its quotes.
std::string take_cell(std::string_view& line, char separator);

/// All the cells of a line. Empty ones count, but not at the end.
Cells split_cells(std::string_view line, char separator);

/// `text` trimmed, and without the quotes around it.
std::string unquoted(std::string_view text);

/// Whether a header is a usual name for a column of classes, such as "label" or "Class ID".
bool is_class_heading(std::string_view cell);

}  // namespace skerry
