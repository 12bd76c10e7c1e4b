#include <algorithm>
#include <array>
#include <cmath>

#include "tools/report/charts/charts.h"

namespace skerry {
namespace {

Axis between_ticks(std::vector<double> ticks, double (*scale)(double)) {
  return {ticks.front(), ticks.back(), std::move(ticks), scale};
}

/// The whole numbers that enclose a range, at least one apart. An end that misses a whole number
/// only by rounding error gets no further tick.
std::pair<long, long> enclosing(double low, double high) {
  constexpr double slack = 1e-9;
  const long first = std::lround(std::floor(low + slack));
  return {first, std::max(std::lround(std::ceil(high - slack)), first + 1)};
}

}  // namespace

const char* class_of(Ink ink) {
  constexpr std::array names = {"main",  "hot",  "second", "third", "fourth",
                                "muted", "pale", "fifth",  "sixth"};
  return names.at(static_cast<std::size_t>(ink));
}

Markup ChartFrame::html(std::string_view kind, const Markup& marks) const {
  Markup keys;
  for (const auto& [ink, meaning] : legend)
    keys += markup("<span><i class='{}'></i>{}</span>", class_of(ink), meaning);
  Markup grid;
  for (const double tick : axis.ticks) {
    grid += markup("<p style='bottom:{:.1f}%'><span>{}</span></p>\n", axis.percent(tick),
                   tick_text(tick));
  }
  return markup(
      "<figure class='card chart'><figcaption><b>{}</b>{}</figcaption>\n<div class='columns{}{}'>\n"
      "{}{}</div><div class='ends'><span>{}</span><span>{}</span></div></figure>\n",
      title, keys, kind.empty() ? "" : " ", kind, grid, marks, left, right);
}

Axis Axis::linear(double low, double high, double most_steps) {
  const double least = (high > low ? high - low : 1) / most_steps;
  const double power = std::pow(10, std::floor(std::log10(least)));
  const double step = power * (least <= power       ? 1
                               : least <= 2 * power ? 2
                               : least <= 5 * power ? 5
                                                    : 10);
  const auto [first, last] = enclosing(low / step, high / step);
  std::vector<double> ticks;
  for (long i = first; i <= last; ++i) ticks.push_back(static_cast<double>(i) * step);
  return between_ticks(std::move(ticks), nullptr);
}

Axis Axis::logarithmic(double low, double high, double base) {
  const auto [first, last] =
      enclosing(std::log(low) / std::log(base), std::log(high) / std::log(base));
  std::vector<double> ticks;
  for (long i = first; i <= last; ++i) ticks.push_back(std::pow(base, i));
  return between_ticks(std::move(ticks), [](double x) { return std::log(x); });
}

Axis Axis::symmetric_log(double low, double high) {
  const int stride = 1 + static_cast<int>(std::log10(std::max({-low, high, 1.0})) / 4);
  const double factor = std::pow(10, stride);
  std::vector<double> ticks = {0};
  const double first = stride == 1 ? 1 : factor;
  while (ticks.front() > low) ticks.insert(ticks.begin(), std::min(ticks.front() * factor, -first));
  while (ticks.back() < high || ticks.size() < 2)
    ticks.push_back(std::max(ticks.back() * factor, first));
  return between_ticks(std::move(ticks), [](double x) { return std::asinh(3 * x); });
}

double Axis::percent(double value) const {
  const auto place = [&](double x) { return scale != nullptr ? scale(x) : x; };
  return 100 * (place(value) - place(low)) / (place(high) - place(low));
}

}  // namespace skerry
