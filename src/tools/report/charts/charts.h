#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tools/report/markup.h"

namespace skerry {

/// Maps values to positions along one side of a chart, and says where its grid lines go.
struct Axis {
  /// Each of these covers `low` to `high`, and begins and ends on a tick.

  /// With about `most_steps` steps of 1, 2 or 5 times a power of ten.
  static Axis linear(double low, double high, double most_steps = 5);

  /// With a tick at each power of `base`. `low` must be positive.
  static Axis logarithmic(double low, double high, double base = 10);

  /// Linear near 0, and logarithmic in both directions from about 1 on.
  static Axis symmetric_log(double low, double high);

  /// How far along the axis a value lies, from 0 to 100.
  double percent(double value) const;

  double low = 0;
  double high = 1;
  std::vector<double> ticks;
  double (*scale)(double) = nullptr;  ///< Null for a linear axis
};

/// Spells the value of a tick.
using TickText = std::function<std::string(double)>;

/// The colour of a series. In a scatter plot each also has a shape of its own.
enum class Ink { main, hot, second, third, fourth, muted, faint, fifth, sixth };

/// Its class in the style sheet.
const char* class_of(Ink ink);

using Legend = std::vector<std::pair<Ink, std::string>>;

/// What surrounds the marks of every chart on a page: a title, a legend and a vertical axis. Charts
/// are HTML and not SVG, so that their text keeps its size at any width.
struct ChartFrame {
  std::string title;
  Legend legend;
  Axis axis;
  TickText tick_text;
  std::string left;  ///< Goes below the left end
  std::string right;

  /// `kind` is the class that the style sheet has for such marks. They are placed in percent.
  Markup html(std::string_view kind, const Markup& marks) const;
};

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

struct ScatterPoint {
  double cost = 0;      ///< Across, and not negative
  double accuracy = 0;  ///< Up, from 0 to 1
  Ink ink = Ink::main;
  std::string series;  ///< What the legend says for its ink
  std::string label;   ///< A few letters beside it, such as the number of its row
  std::string tooltip;
  std::string link;  ///< The id of the element that it leads to
};

/// Plots accuracy against a cost, for at least one point. Costs that span a wide range get a
/// logarithmic axis, and the title says so.
Markup scatter_chart(std::string title, std::vector<ScatterPoint> points,
                     const TickText& cost_text);

/// Bars that leave 1x to either side. The axis is logarithmic and symmetric, so that a loss is as
/// long as a win by the same factor.
struct RatioChart {
  struct Bar {
    std::string group;  ///< Neighbours of one group stand together under its name
    std::string name;
    std::optional<double> ratio;  ///< Positive. Without it, the row has only the remark
    double low = 1;               ///< The ends of a thin line that shows the spread
    double high = 1;
    std::string remark;  ///< A bar that has one is drawn pale
  };

  std::string title;
  std::string subtitle;
  std::string below_one;  ///< What that side means
  std::string above_one;
  std::vector<Bar> bars;

  /// The text of an SVG file. It has no background, and reads well on white and on black.
  std::string svg() const;
};

}  // namespace skerry
