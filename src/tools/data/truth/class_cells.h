#pragma once

#include "tools/data/truth/labels.h"

namespace skerry {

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
  std::vector<std::pair<Index, Index>>
      as_names_;  ///< Places in `classes_`, and their other reading
  bool could_be_indices_ = true;
  bool could_be_names_ = true;
  bool has_words_ = false;
};

}  // namespace skerry
