#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "tools/report/charts/charts.h"

namespace skerry {

void ColumnChart::add_column(std::vector<Mark> marks, std::string tooltip, std::string link) {
  std::erase_if(marks, [](const Mark& mark) { return !std::isfinite(mark.high - mark.low); });
  for (Mark& mark : marks) {
    if (mark.low > mark.high) std::swap(mark.low, mark.high);
    if (std::exchange(is_empty_, false) && scale_ == Scale::fitted) low_ = high_ = mark.low;
    low_ = std::min(low_, mark.low);
    high_ = std::max(high_, mark.high);
  }
  columns_.push_back({std::move(marks), std::move(tooltip), std::move(link)});
}

Markup ColumnChart::html(std::string title, Legend legend, std::string left,
                         std::string right) const {
  const Axis axis =
      scale_ == Scale::symmetric_log ? Axis::symmetric_log(low_, high_) : Axis::linear(low_, high_);
  Markup area;
  std::map<Ink, std::string> points;
  const double width = 100.0 / static_cast<double>(std::max<std::size_t>(columns_.size(), 1));
  for (double middle = -width / 2; const auto& [marks, tooltip, link] : columns_) {
    middle += width;
    Markup bars;
    for (const auto& [low, high, ink] : marks) {
      const double bottom = axis.percent(low);
      points[ink] += format("{:.2f},{:.2f} ", middle, 100 - bottom);
      bars += markup("<i class='{}' style='bottom:{:.1f}%;height:{:.1f}%'></i>", class_of(ink),
                     bottom, axis.percent(high) - bottom);
    }
    area += markup("<a href='#{}' title='{}'>{}</a>\n", link, tooltip, bars);
  }
  for (const auto& [ink, line] : points) {
    if (!as_lines_) break;
    area += markup(
        "<svg viewBox='0 0 100 100' preserveAspectRatio='none'><polyline class='{}' "
        "points='{}'/></svg>\n",
        class_of(ink), line);
  }
  std::erase_if(legend, [&](const auto& key) { return !points.contains(key.first); });
  const auto tick_text = [&](double tick) { return format("{:g}{}", tick, unit_); };
  return ChartFrame{std::move(title), std::move(legend), axis,
                    tick_text,        std::move(left),   std::move(right)}
      .html(as_lines_ ? "lines" : "", area);
}

}  // namespace skerry
