#include "tools/data/truth/class_cells.h"

#include "core/base/text.h"
#include "tools/data/truth/text_table.h"

namespace skerry {
namespace {

std::optional<Index> number_in(std::string_view cell) {
  // A decimal comma, as in "3,0"; but "1,000" may be a thousand.
  if (cell.ends_with(",0") || cell.ends_with(",00")) cell = cell.substr(0, cell.rfind(','));
  return parse_whole(cell);
}

}  // namespace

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
