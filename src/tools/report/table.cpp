#include "tools/report/table.h"

#include <algorithm>

#include "core/base/mapped.h"
#include "core/base/text.h"

namespace skerry {
namespace {

constexpr int gap = 2;

/// Below this a name says too little, and the line had better wrap.
constexpr int narrowest = 10;

}  // namespace

Table::Table(const std::vector<Column>& columns, int indent) : columns_(columns), indent_(indent) {
  for (const Column& column : columns) has_heading_ |= !column.title.empty();
  if (has_heading_) add(mapped(columns, &Column::title), Tone::strong);
}

void Table::add(std::vector<std::string> cells, Tone tone) {
  cells.resize(columns_.size());
  for (std::string& cell : cells) cell = printable(cell);
  rows_.push_back({std::move(cells), tone});
}

std::vector<std::string> Table::facts(std::size_t row) const {
  const std::vector<std::string>& cells = rows()[row].cells;
  std::vector<std::string> facts;
  for (std::size_t c = 1; c < cells.size(); ++c) {
    if (!cells[c].empty()) facts.push_back(columns_[c].title + ": " + cells[c]);
  }
  return facts;
}

std::vector<int> Table::widths(int limit) const {
  std::vector<int> widths(columns_.size());
  int total = indent_ - gap;
  for (std::size_t c = 0; c < widths.size(); ++c) {
    for (std::size_t r = has_heading_ ? 1 : 0; r < rows_.size(); ++r) {
      widths[c] = std::max(widths[c], columns_of(rows_[r].cells[c]));
    }
    if (widths[c] == 0) continue;
    widths[c] = std::max(widths[c], columns_of(rows_[0].cells[c]));
    total += widths[c] + gap;
  }
  for (; limit > 0 && total > limit; --total) {
    int* widest = nullptr;
    for (std::size_t c = 0; c < widths.size(); ++c) {
      const bool shrinks = columns_[c].fit == Fit::prose || columns_[c].fit == Fit::name;
      if (shrinks && widths[c] > (widest ? *widest : narrowest)) {
        widest = &widths[c];
      }
    }
    if (widest == nullptr) break;
    --*widest;
  }
  return widths;
}

std::string Table::text(const Style& style) const {
  const std::vector<int> room = widths(style.width);
  std::string text;
  for (const auto& [cells, tone] : rows_) {
    std::string line(indent_, ' ');
    for (std::size_t c = 0; c < cells.size(); ++c) {
      if (room[c] == 0) continue;
      const std::string cell =
          shortened(cells[c], room[c], columns_[c].fit == Fit::name ? Keep::end : Keep::start);
      const std::string padding(room[c] - columns_of(cell), ' ');
      line += columns_[c].fit == Fit::right ? padding + cell : cell + padding;
      line.append(gap, ' ');
    }
    line.erase(line.find_last_not_of(' ') + 1);
    text += style.paint(line, tone) + "\n";
  }
  return text;
}

}  // namespace skerry
