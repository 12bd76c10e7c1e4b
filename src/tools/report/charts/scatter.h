#pragma once

#include "tools/report/charts/frame.h"

namespace skerry {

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

}  // namespace skerry
