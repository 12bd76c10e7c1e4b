#include <algorithm>
#include <cmath>

#include "tools/report/charts/charts.h"
#include "tools/report/markup.h"

namespace skerry {
namespace {

// In pixels.
constexpr double picture_width = 760;
constexpr double axis_left = 330;
constexpr double axis_right = 730;
constexpr double centre = (axis_left + axis_right) / 2;
constexpr double first_row = 100;
constexpr double row_height = 17;
constexpr double group_gap = 14;

// Each has a contrast of about 4 to 1 against both white and near black.
constexpr const char* neutral = "#767d87";
constexpr const char* win = "#2f7fdb";
constexpr const char* loss = "#d4590b";

Markup svg_text(double x, double y, std::string_view text, const Markup& attributes = {}) {
  return markup("<text x='{:.1f}' y='{:.1f}' {}>{}</text>\n", x, y, attributes, text);
}

Markup svg_line(double x1, double y1, double x2, double y2, double opacity) {
  return markup(
      "<line x1='{:.1f}' y1='{:.1f}' x2='{:.1f}' y2='{:.1f}' stroke='{}' stroke-opacity='{}'/>\n",
      x1, y1, x2, y2, neutral, opacity);
}

double x_of(const Axis& axis, double ratio) {
  return axis_left + (axis_right - axis_left) * axis.percent(ratio) / 100;
}

Markup draw_row(const RatioChart::Bar& bar, const Axis& axis, double y) {
  Markup row = svg_text(170, y + 13, bar.name);
  // The remark goes on the side that the bar leaves free.
  const bool wins = bar.ratio >= 1.0;
  if (!bar.remark.empty()) {
    row += svg_text(centre + (wins ? -6 : 6), y + 13, bar.remark,
                    markup("font-style='italic' text-anchor='{}'", wins ? "end" : "start"));
  }
  if (!bar.ratio) return row;
  const double end = x_of(axis, *bar.ratio);
  row += svg_text(axis_left - 24, y + 13, format("{:.2f}x", *bar.ratio),
                  markup("fill='{}' font-weight='600' text-anchor='end'", wins ? win : loss));
  row +=
      markup("<rect x='{:.1f}' y='{}' width='{:.1f}' height='11' fill='{}' fill-opacity='{}'/>\n",
             std::min(centre, end), y + 3, std::abs(end - centre), wins ? win : loss,
             bar.remark.empty() ? 0.8 : 0.3);
  return row += svg_line(x_of(axis, bar.low), y + 8.5, x_of(axis, bar.high), y + 8.5, 1);
}

}  // namespace

std::string RatioChart::svg() const {
  double reach = 2;
  for (const Bar& bar : bars) {
    for (const double x : {bar.ratio.value_or(1), bar.low, bar.high}) {
      require(x > 0 && std::isfinite(x), "a ratio must be positive, but '{}' has {}", bar.name, x);
      reach = std::max({reach, x, 1 / x});
    }
  }
  const Axis axis = Axis::logarithmic(1 / reach, reach, 2);

  Markup rows;
  double y = first_row;
  for (std::size_t i = 0; i < bars.size(); ++i, y += row_height) {
    if (i == 0 || bars[i].group != bars[i - 1].group) {
      if (i > 0) rows += svg_line(8, y + group_gap / 2, picture_width - 8, y + group_gap / 2, 0.2);
      if (i > 0) y += group_gap;
      rows += svg_text(8, y + 13, bars[i].group, markup("font-size='13' font-weight='600'"));
    }
    rows += draw_row(bars[i], axis, y);
  }

  Markup frame = svg_text(8, 22, title, markup("font-size='17' font-weight='600'"));
  frame += svg_text(8, 42, subtitle);
  frame += svg_text(centre - 10, 68, "← " + below_one, markup("text-anchor='end' fill='{}'", loss));
  frame += svg_text(centre + 10, 68, above_one + " →", markup("fill='{}'", win));
  const auto octaves = std::ssize(axis.ticks) / 2;
  for (auto power = -octaves; power <= octaves; ++power) {
    if (power % ((octaves + 3) / 4) != 0) continue;  // At most four labels fit on a side.
    const double tick = axis.ticks[octaves + power];
    const double x = x_of(axis, tick);
    frame += svg_line(x, first_row - 6, x, y + 4, power == 0 ? 1 : 0.2);
    frame += svg_text(x, first_row - 12, format("{:.3g}x", tick), markup("text-anchor='middle'"));
  }
  return markup(
             "<svg xmlns='http://www.w3.org/2000/svg' width='{0}' height='{1}' viewBox='0 0 {0} "
             "{1}' "
             "font-family='Inter, Helvetica, Arial, sans-serif' font-size='12' fill='{2}'>\n"
             "{3}{4}</svg>\n",
             picture_width, y + 12, neutral, frame, rows)
      .source();
}

}  // namespace skerry
