#pragma once

#include <optional>
#include <string>
#include <vector>

namespace skerry {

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
