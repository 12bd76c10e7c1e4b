#include <algorithm>
#include <cmath>

#include "core/base/text.h"
#include "tools/report/charts/charts.h"

namespace skerry {
namespace {

/// Costs that span more than this factor get a logarithmic axis.
constexpr double widest_linear = 30;

/// Few enough for their labels to fit side by side on a phone.
constexpr double most_steps = 4;

// All sizes are in percent of the plot. Those of a letter hold for the narrowest one.
constexpr double near_across = 5;
constexpr double near_up = 7;
constexpr double letter_across = 2.4;
constexpr double letter_up = 6.5;

/// Points that are too near each other for a label each.
struct Cluster {
  double x;
  double y;
  std::vector<std::string> labels;
};

/// Puts each label above or below its cluster, on the nearest line that has room.
Markup place_labels(const std::vector<Cluster>& clusters) {
  struct Taken {
    double x;
    double y;
    double half_width;
  };
  std::vector<Taken> taken;
  Markup placed;
  for (const Cluster& cluster : clusters) {
    const auto& labels = cluster.labels;
    const std::string text = labels.size() <= 4 ? join(labels) : format("{} rows", labels.size());
    const double half = (columns_of(text) + 1) * letter_across / 2;
    const double x = std::min(std::max(cluster.x, half), 104 - half);
    const auto is_free = [&](int line) {
      return std::ranges::none_of(taken, [&](const Taken& other) {
        return std::abs(other.x - x) < other.half_width + half &&
               std::abs(other.y - cluster.y - line * letter_up) <= letter_up - 1;
      });
    };
    const std::vector lines = {1, -1, 2, -2, 3};
    const auto line = std::ranges::find_if(lines, is_free);
    taken.push_back({x, cluster.y + (line != lines.end() ? *line : 1) * letter_up, half});
    placed += markup("<b style='left:{:.1f}%;bottom:{:.1f}%'>{}</b>\n", x, taken.back().y, text);
  }
  return placed;
}

}  // namespace

Markup scatter_chart(std::string title, std::vector<ScatterPoint> points,
                     const TickText& cost_text) {
  require(!points.empty(), "the chart '{}' has no points", title);
  const auto [worst, best] = std::ranges::minmax(points, {}, &ScatterPoint::accuracy);
  const double margin = std::max((best.accuracy - worst.accuracy) / 10, 0.005);
  ChartFrame frame = {.title = std::move(title),
                      .axis = Axis::linear(std::max(worst.accuracy - margin, 0.0),
                                           std::min(best.accuracy + margin, 1.0), most_steps),
                      .tick_text = [](double tick) { return format("{:.4g}%", 100 * tick); }};
  for (const ScatterPoint& point : points) {
    if (std::ranges::count(frame.legend, std::pair(point.ink, point.series)) == 0)
      frame.legend.emplace_back(point.ink, point.series);
  }

  // The cheapest are drawn last, so that they lie on top.
  std::ranges::sort(points, std::greater(), [](const ScatterPoint& point) {
    return std::tuple(point.cost, point.label.size(), point.label);
  });
  const double low = points.back().cost;
  const double high = points.front().cost;
  const bool is_wide = low > 0 && high > low * widest_linear;
  const Axis across =
      is_wide ? Axis::logarithmic(low, high) : Axis::linear(0, 1.05 * high, most_steps);
  if (is_wide) frame.title += ", logarithmic";
  Markup marks;
  for (const double tick : across.ticks) {
    marks += markup("<div style='left:{:.1f}%'><span>{}</span></div>\n", across.percent(tick),
                    tick > 0 ? cost_text(tick) : "0");
  }
  std::vector<Cluster> clusters;
  for (const ScatterPoint& point : points) {
    const double x = across.percent(point.cost);
    const double y = frame.axis.percent(point.accuracy);
    marks +=
        markup("<a href='#{}' class='{}' style='left:{:.1f}%;bottom:{:.1f}%' title='{}'></a>\n",
               point.link, class_of(point.ink), x, y, point.tooltip);
    const auto near = std::ranges::find_if(clusters, [&](const Cluster& cluster) {
      return std::abs(cluster.x - x) < near_across && std::abs(cluster.y - y) < near_up;
    });
    auto& labels =
        near != clusters.end() ? near->labels : clusters.emplace_back(Cluster{x, y}).labels;
    labels.insert(labels.begin(), point.label);
  }
  return frame.html("scatter", marks += place_labels(clusters));
}

}  // namespace skerry
