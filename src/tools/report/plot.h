#pragma once

#include <vector>

#include "tools/report/markup.h"

namespace skerry {

/// A row of columns over one vertical axis. It is HTML, so its text keeps its size at any width.
class Plot {
 public:
  enum class Scale {
    linear,
    fitted,      ///< Linear, over only the range of the marks
    signed_log,  ///< Linear near 0, and logarithmic from about 1 on
  };
  enum class Ink { main, second, muted, faint, hot };

  /// From `low` to `high`. If they are equal, it is a dash.
  struct Mark {
    double low;
    double high;
    Ink ink;
  };

  /// `unit` follows the numbers on the axis, which has 0 unless it is fitted.
  Plot(std::string_view unit, Scale scale) : unit_(unit), scale_(scale) {}

  /// Later marks cover earlier ones. Those that are not finite are left out.
  void add_column(std::vector<Mark> marks, std::string tooltip, std::string link);

  /// Marks become points, and those of one ink are joined from column to column.
  void draw_as_lines() { as_lines_ = true; }

  /// Appears in the legend if a mark has that ink.
  void explain(Ink ink, std::string meaning) { legend_.emplace_back(ink, std::move(meaning)); }

  /// `left` and `right` go under the ends of the row.
  Markup html(std::string_view title, std::string_view left, std::string_view right) const;

 private:
  struct Column {
    std::vector<Mark> marks;
    std::string tooltip;
    std::string link;
  };

  std::vector<double> ticks() const;

  std::string unit_;
  Scale scale_;
  std::vector<Column> columns_;
  std::vector<std::pair<Ink, std::string>> legend_;
  bool as_lines_ = false;
  bool is_empty_ = true;
  double low_ = 0;
  double high_ = 0;
};

}  // namespace skerry
