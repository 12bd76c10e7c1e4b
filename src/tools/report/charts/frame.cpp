#include "tools/report/charts/frame.h"

#include <array>

namespace skerry {

const char* class_of(Ink ink) {
  constexpr std::array names = {"main", "hot", "second", "third", "fourth", "muted", "pale"};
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

}  // namespace skerry
