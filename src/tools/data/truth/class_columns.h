#pragma once

// What the readers of a truth share: finding the column of classes, and reading its cells.

#include "tools/data/dataset.h"
#include "tools/data/truth/labels.h"
#include "tools/data/truth/text_table.h"

namespace skerry {

/// The classes, if a column of `text` names the data's files.
std::optional<std::vector<Index>> classes_by_file(std::string_view text, const Dataset& data,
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

/// The place of the 1 in a one-hot row. Empty for other rows.
std::optional<Index> hot_class(std::span<const double> row);

/// Throws unless a truth of `count` samples suits data of `samples`.
void check_count(Index count, Index samples);

[[noreturn]] void names_no_file(const Dataset& data, const Line& line);

/// Reads a column of classes that are written as text. If the labels are numbers themselves, a
/// number in a cell may be a class's index or its name, and only the whole column shows which.
class ClassCells {
 public:
  /// A `heading` such as "class_name" or "class_index" decides between the two.
  explicit ClassCells(const Labels& labels, std::string_view heading = {});

  /// The class of a cell, with a number taken for an index. Empty if the cell is no class.
  std::optional<Index> find(std::string_view cell) const;

  /// False if the cell is no class.
  bool add(std::string_view cell);

  /// The same, but throws, and names the line.
  void add(std::string_view cell, Index line);

  void add_index(Index index) { classes_.push_back(index); }
  Index size() const { return std::ssize(classes_); }

  /// Throws if the numbers make sense both as indices and as names, and those differ.
  std::vector<Index> finish() &&;

 private:
  const Labels& labels_;
  std::string heading_;
  std::map<Index, Index> by_number_;  ///< The classes whose names are whole numbers
  std::vector<Index> classes_;
  /// Places in `classes_`, and their other reading.
  std::vector<std::pair<Index, Index>> as_names_;
  bool could_be_indices_ = true;
  bool could_be_names_ = true;
  bool has_words_ = false;
};

}  // namespace skerry
