#include <sstream>

#include "core/base/error.h"
#include "core/platform/process/subprocess.h"
#include "tools/report/diagram.h"
#include "tools/report/numbers.h"

namespace skerry {
namespace {

/// Past these, Graphviz may take minutes, and nobody could follow the picture.
constexpr Index most_boxes = 1200;
constexpr Index most_arrows = 3000;
constexpr std::chrono::seconds time_limit(10);

constexpr double pixels_an_inch = 72;

/// For each box, the one before it on the longest path to it, or -1.
std::vector<int> leaders(std::size_t boxes, const std::vector<Arrow>& arrows) {
  std::vector<int> leader(boxes, -1);
  std::vector<int> depth(boxes);
  for (const auto& [from, to] : arrows) {
    if (depth[from] < depth[to]) continue;
    depth[to] = depth[from] + 1;
    leader[to] = from;
  }
  return leader;
}

/// Reads Graphviz's format "plain", which counts inches from the bottom left.
GraphLayout read_plain(const std::string& text, std::size_t boxes) {
  std::istringstream words(text);
  GraphLayout layout;
  const auto read_point = [&] {
    GraphLayout::Point point;
    words >> point.x >> point.y;
    return GraphLayout::Point{point.x * pixels_an_inch, layout.size.y - point.y * pixels_an_inch};
  };
  layout.centres.resize(boxes);
  std::size_t placed = 0;
  std::string kind;
  for (std::string rest; words >> kind && kind != "stop"; std::getline(words, rest)) {
    std::size_t number = 0;
    if (kind == "graph" && words >> rest >> layout.size.x >> layout.size.y) {
      layout.size = {layout.size.x * pixels_an_inch, layout.size.y * pixels_an_inch};
    } else if (kind == "node" && words >> number && number < boxes) {
      layout.centres[number] = read_point();
      ++placed;
    } else if (kind == "edge" && words >> rest >> rest >> number) {
      auto& curve = layout.curves.emplace_back();
      while (words && curve.size() < number) curve.push_back(read_point());
    }
  }
  require(kind == "stop" && placed == boxes, "`dot` gave no layout");
  return layout;
}

}  // namespace

GraphLayout lay_out(const std::vector<double>& widths, double height,
                    const std::vector<Arrow>& arrows) {
  require(std::ssize(widths) <= most_boxes && std::ssize(arrows) <= most_arrows,
          "it has {} boxes and {} arrows, and a page takes up to {} and {}",
          grouped_text(std::ssize(widths)), grouped_text(std::ssize(arrows)),
          grouped_text(most_boxes), grouped_text(most_arrows));
  std::string source = format(
      "digraph {{ nodesep=0.17; ranksep=0.22; nslimit=20; edge [dir=none];\n"
      "node [shape=box, fixedsize=true, label=\"\", height={:.3f}];\n",
      height / pixels_an_inch);
  for (std::size_t i = 0; i < widths.size(); ++i) {
    source += format("{} [width={:.3f}];\n", i, widths[i] / pixels_an_inch);
  }
  const std::vector<int> leader = leaders(widths.size(), arrows);
  for (const auto& [from, to] : arrows) {
    // The longest path is pulled into line, and shortcuts go round it.
    source += format("{} -> {} [weight={}];\n", from, to, from == leader[to] ? 8 : 1);
  }
  return read_plain(output_of({"dot", "-Tplain"}, source + "}\n", time_limit), widths.size());
}

}  // namespace skerry
