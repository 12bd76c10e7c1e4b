#pragma once

#include "tools/report/charts/axis.h"
#include "tools/report/markup.h"

namespace skerry {

/// The colour of a series. In a scatter plot each also has a shape of its own.
enum class Ink { main, hot, second, third, fourth, muted, faint };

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

}  // namespace skerry
