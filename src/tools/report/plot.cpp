#include "tools/report/plot.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <utility>

namespace skerry {
namespace {

constexpr double most_steps = 5;

const char* class_of(Plot::Ink ink) {
  constexpr std::array names = {"main", "second", "muted", "pale", "hot"};
  return names[static_cast<int>(ink)];
}

/// Multiples of 1, 2 or 5 times a power of ten.
std::vector<double> even_ticks(double low, double high) {
  const double least = (high > low ? high - low : 1) / most_steps;
  const double power = std::pow(10, std::floor(std::log10(least)));
  const double step = power * (least <= power       ? 1
                               : least <= 2 * power ? 2
                               : least <= 5 * power ? 5
                                                    : 10);
  std::vector<double> ticks;
  const auto first = std::lround(std::floor(low / step));
  const auto last = std::max(std::lround(std::ceil(high / step)), first + 1);
  for (auto i = first; i <= last; ++i) ticks.push_back(static_cast<double>(i) * step);
  return ticks;
}

/// 0, and powers of ten to either side.
std::vector<double> power_ticks(double low, double high) {
  const int stride = 1 + static_cast<int>(std::log10(std::max({-low, high, 1.0})) / 4);
  const double factor = std::pow(10, stride);
  std::vector<double> ticks = {0};
  const double first = stride == 1 ? 1 : factor;
  while (ticks.front() > low) ticks.insert(ticks.begin(), std::min(ticks.front() * factor, -first));
  while (ticks.back() < high || ticks.size() < 2)
    ticks.push_back(std::max(ticks.back() * factor, first));
  return ticks;
}

}  // namespace

void Plot::add_column(std::vector<Mark> marks, std::string tooltip, std::string link) {
  std::erase_if(marks, [](const Mark& mark) { return !std::isfinite(mark.high - mark.low); });
  for (Mark& mark : marks) {
    if (mark.low > mark.high) std::swap(mark.low, mark.high);
    if (std::exchange(is_empty_, false) && scale_ == Scale::fitted) low_ = high_ = mark.low;
    low_ = std::min(low_, mark.low);
    high_ = std::max(high_, mark.high);
  }
  columns_.push_back({std::move(marks), std::move(tooltip), std::move(link)});
}

std::vector<double> Plot::ticks() const {
  return scale_ == Scale::signed_log ? power_ticks(low_, high_) : even_ticks(low_, high_);
}

Markup Plot::html(std::string_view title, std::string_view left, std::string_view right) const {
  const std::vector<double> values = ticks();
  const auto warp = [&](double x) { return scale_ == Scale::signed_log ? std::asinh(3 * x) : x; };
  const auto height = [&](double x) {
    return 100 * (warp(x) - warp(values.front())) / (warp(values.back()) - warp(values.front()));
  };
  Markup area;
  for (const double value : values) {
    area +=
        markup("<p style='bottom:{:.1f}%'><span>{:g}{}</span></p>\n", height(value), value, unit_);
  }
  std::array<bool, 5> used{};
  std::map<Ink, std::string> lines;
  const double width = 100.0 / static_cast<double>(std::max<std::size_t>(columns_.size(), 1));
  for (double middle = -width / 2; const auto& [marks, tooltip, link] : columns_) {
    middle += width;
    Markup bars;
    for (const auto& [low, high, ink] : marks) {
      used[static_cast<int>(ink)] = true;
      if (as_lines_) lines[ink] += format("{:.2f},{:.2f} ", middle, 100 - height(low));
      bars += markup("<i class='{}' style='bottom:{:.1f}%;height:{:.1f}%'></i>", class_of(ink),
                     height(low), height(high) - height(low));
    }
    area += markup("<a href='#{}' title='{}'>{}</a>\n", link, tooltip, bars);
  }
  for (const auto& [ink, points] : lines) {
    area += markup(
        "<svg viewBox='0 0 100 100' preserveAspectRatio='none'><polyline class='{}' "
        "points='{}'/></svg>\n",
        class_of(ink), points);
  }
  Markup legend;
  for (const auto& [ink, meaning] : legend_) {
    if (used[static_cast<int>(ink)])
      legend += markup("<span><i class='{}'></i>{}</span>", class_of(ink), meaning);
  }
  return markup(
      "<figure class='card chart'><figcaption><b>{}</b>{}</figcaption>\n<div class='columns{}'>\n{}"
      "</div><div class='ends'><span>{}</span><span>{}</span></div></figure>\n",
      title, legend, as_lines_ ? " lines" : "", area, left, right);
}

}  // namespace skerry
