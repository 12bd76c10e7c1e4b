#pragma once

#include <vector>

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

}  // namespace skerry
