#pragma once

#include <vector>

#include "tools/report/page.h"

namespace skerry {

/// An arrow between two boxes, by their positions in a list.
struct Arrow {
  int from = 0;
  int to = 0;
};

/// Where the boxes and arrows of a graph go, in pixels from the top left.
struct GraphLayout {
  struct Point {
    double x = 0;
    double y = 0;
  };
  Point size;
  std::vector<Point> centres;

  /// Cubic Bézier curves: a start, then three points for each piece.
  std::vector<std::vector<Point>> curves;
};

/// Lays out boxes of these widths in rows from the top down, with Graphviz. Graphviz is given only
/// sizes, never names. The result is straightest if the arrows into each box are listed before
/// those out of it. Throws `Error` if the graph is too large, or if Graphviz is missing, fails or
/// takes too long.
GraphLayout lay_out(const std::vector<double>& widths, double height,
                    const std::vector<Arrow>& arrows);

/// A directed graph of shaded boxes. Its texts may hold any bytes.
struct Diagram {
  struct Box {
    std::string name;                ///< Heads the tooltip
    std::string label;               ///< The box's first line
    std::string detail;              ///< Its second
    std::vector<std::string> facts;  ///< The tooltip's further lines
    std::string target;              ///< The id of the element that it links to, if any
    double share = 0;                ///< The box with the largest has the deepest shade
    const char* colour = nullptr;    ///< One of the legend's, in place of a shade
    std::string badge;               ///< A digit or two, on its corner
    bool is_tensor = false;          ///< A tensor gets round ends, unlike a step
  };
  struct Key {
    const char* colour = nullptr;  ///< Such as "#3d8be8"
    std::string meaning;
  };
  std::vector<Box> boxes;
  std::vector<Arrow> arrows;
  std::string measure;  ///< What the shares are of, such as "time"
  std::vector<Key> legend;
  const char* tint = nullptr;  ///< The colour of the shades, or null for the usual one
};

/// In Graphviz's language.
std::string dot_source(const Diagram& diagram);

/// The text of an SVG file that needs no other. Throws `Error` if it cannot be laid out.
std::string svg_source(const Diagram& diagram, std::string_view title);

/// For a page. Throws `Error` if it cannot be laid out.
Markup html_diagram(const Diagram& diagram);

/// Adds the drawing to a page. If it cannot be laid out, the page says why, and the Graphviz source
/// is attached in its place.
void add_diagram(Page& page, const Diagram& diagram);

}  // namespace skerry
