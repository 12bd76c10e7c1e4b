#pragma once

// The two layouts of a truth table, by file name and in order, and how both find the class's
// column.

#include "tools/data/dataset.h"
#include "tools/data/truth/labels.h"
#include "tools/data/truth/text_table.h"

namespace skerry {

/// The classes, if a column of `text` names the data's files.
std::optional<std::vector<Index>> classes_by_file(std::string_view text, const Dataset& data,
                                                  const Labels& labels);

/// The classes of a text that has a line for each sample, in their order.
std::vector<Index> classes_in_order(std::string_view text, const Dataset& data,
                                    const Labels& labels);

/// The row near the top that gives several columns their headings. It has no cells if there is
/// none.
Row find_header(std::string_view text, char separator, const Labels& labels);

/// Those of `columns` that hold the class: one, or its number and then its name. Throws if neither
/// `header` nor the `first` row of the table tells.
std::vector<std::size_t> class_columns(std::vector<std::size_t> columns, const Row& header,
                                       const Row& first);

/// The class's cell in `row`. Throws if its number and its name disagree.
std::string_view class_cell(const Row& row, std::span<const std::size_t> columns,
                            const Labels& labels);

[[noreturn]] void names_no_file(const Dataset& data, const Line& line);

}  // namespace skerry
