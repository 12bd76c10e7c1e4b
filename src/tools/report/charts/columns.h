#pragma once

#include "tools/report/charts/frame.h"

namespace skerry {

/// A row of columns over one vertical axis, drawn as bars or as lines.
class ColumnChart {
 public:
  enum class Scale {
    linear,         ///< Includes 0
    fitted,         ///< Linear, over only the range of the marks
    symmetric_log,  ///< See `Axis::symmetric_log`
  };

  /// A bar from `low` to `high`, or a dash if they are equal.
  struct Mark {
    double low;
    double high;
    Ink ink;
  };

  /// `unit` follows each number on the axis.
  ColumnChart(std::string_view unit, Scale scale) : unit_(unit), scale_(scale) {}

  /// Later marks cover earlier ones, and those that are not finite are left out. `link` is the id
  /// of the element that the column leads to.
  void add_column(std::vector<Mark> marks, std::string tooltip, std::string link);

  /// Marks become points, and those of one ink are joined from column to column.
  void draw_as_lines() { as_lines_ = true; }

  /// The legend shows only the inks that some mark has. `left` and `right` go below the ends.
  Markup html(std::string title, Legend legend, std::string left, std::string right) const;

 private:
  struct Column {
    std::vector<Mark> marks;
    std::string tooltip;
    std::string link;
  };

  std::string unit_;
  Scale scale_;
  std::vector<Column> columns_;
  bool as_lines_ = false;
  bool is_empty_ = true;
  double low_ = 0;
  double high_ = 0;
};

}  // namespace skerry
