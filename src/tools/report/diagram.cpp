#include "tools/report/diagram.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "tools/report/numbers.h"

namespace skerry {
namespace {

using Point = GraphLayout::Point;

// In pixels.
constexpr double box_height = 32;
constexpr double margin = 4;
constexpr double letter_width = 6.5;
constexpr double badge_radius = 7;

/// The legend's colours are translucent, so that text is readable on them in light and dark mode.
constexpr double colour_opacity = 0.4;
constexpr double deepest_tint = 0.7;

/// A drawing shrinks to this much of its size to fit the page, and scrolls after that.
constexpr double least_scale = 0.6;

std::string label_of(const Diagram::Box& box) { return excerpt(box.label, 30, Keep::start); }

double width_of(const Diagram::Box& box) {
  const int letters = std::max({columns_of(label_of(box)), columns_of(box.detail) - 2, 10});
  return std::round(letters * letter_width) + (box.badge.empty() ? 16 : 16 + 3 * badge_radius);
}

double largest_share(const Diagram& diagram) {
  double largest = 0;
  for (const Diagram::Box& box : diagram.boxes) largest = std::max(largest, box.share);
  return largest;
}

double shade_of(const Diagram::Box& box, double largest) {
  return largest > 0 ? box.share / largest : 0;
}

/// The attributes of a rectangle. Without a colour, it has the style sheet's.
Markup paint(const char* colour, double opacity) {
  return markup("fill-opacity='{:.3f}'{}", opacity,
                colour ? markup(" style='fill:{}'", colour) : Markup());
}

Markup paint_shade(const Diagram& diagram, double shade) {
  return paint(diagram.tint, diagram.tint ? deepest_tint * shade : shade);
}

Markup draw_box(const Diagram::Box& box, Point centre, const Markup& fill) {
  Markup tooltip(excerpt(box.name));
  for (const std::string& fact : box.facts) tooltip += markup("\n{}", excerpt(fact));
  const double width = width_of(box);
  Markup shapes = markup(
      "<title>{}</title><rect x='{}' y='{}' width='{}' height='{}' rx='{}' {}/>"
      "<text class='label' y='-2'>{}</text><text y='11'>{}</text>",
      tooltip, -width / 2, -box_height / 2, width, box_height, box.is_tensor ? box_height / 2 : 6,
      fill, label_of(box), box.detail);
  if (!box.badge.empty()) {
    shapes += markup("<circle cx='{0}' cy='{1}' r='{2}'/><text x='{0}' y='{3}'>{4}</text>",
                     badge_radius + 2 - width / 2, badge_radius + 2 - box_height / 2, badge_radius,
                     badge_radius + 5.3 - box_height / 2, box.badge);
  }
  const Markup place = markup("transform='translate({:.1f} {:.1f})'", centre.x, centre.y);
  return box.target.empty() ? markup("<g {}>{}</g>\n", place, shapes)
                            : markup("<a href='#{}' {}>{}</a>\n", box.target, place, shapes);
}

/// The pieces of a downward curve that show between two heights.
Markup draw_arrow(const std::vector<Point>& curve, double top, double bottom) {
  Markup drawn;
  for (std::size_t i = 0; i + 3 < curve.size(); i += 3) {
    const Point* p = &curve[i];
    if (p[3].y < top || p[0].y > bottom) continue;
    drawn += markup("<path d='M{:.1f} {:.1f}C{:.1f} {:.1f} {:.1f} {:.1f} {:.1f} {:.1f}'/>", p[0].x,
                    p[0].y, p[1].x, p[1].y, p[2].x, p[2].y, p[3].x, p[3].y);
    if (i + 4 < curve.size()) continue;
    constexpr double degrees = 57.296;
    drawn += markup(
        "<polygon points='0,0 -6,3 -6,-3' transform='translate({:.1f} {:.1f}) rotate({:.0f})'/>\n",
        p[3].x, p[3].y, degrees * std::atan2(p[3].y - p[2].y, p[3].x - p[2].x));
  }
  return drawn;
}

/// Heights at which the drawing can be cut, from its top to its bottom: just below rows of boxes.
std::vector<double> cuts_of(const GraphLayout& layout) {
  std::set<double> rows;
  for (const Point& centre : layout.centres) rows.insert(std::round(centre.y));
  std::vector<double> cuts = {-margin};
  // A short drawing stays whole.
  constexpr std::size_t fewest_rows = 9;
  if (rows.size() >= fewest_rows) {
    rows.erase(std::prev(rows.end()));
    for (const double row : rows) cuts.push_back(row + box_height / 2 + margin);
  }
  cuts.push_back(std::round(layout.size.y) + margin);
  return cuts;
}

/// Draws the boxes and arrows that lie between two heights.
Markup draw(const Diagram& diagram, const GraphLayout& layout, double top, double bottom) {
  const double largest = largest_share(diagram);
  Markup shapes;
  for (const auto& curve : layout.curves) shapes += draw_arrow(curve, top, bottom);
  for (std::size_t b = 0; b < diagram.boxes.size(); ++b) {
    const Point centre = layout.centres[b];
    if (centre.y < top || centre.y >= bottom) continue;
    const Diagram::Box& box = diagram.boxes[b];
    shapes += draw_box(box, centre,
                       box.colour ? paint(box.colour, colour_opacity)
                                  : paint_shade(diagram, shade_of(box, largest)));
  }
  return shapes;
}

GraphLayout layout_of(const Diagram& diagram) {
  return lay_out(mapped(diagram.boxes, width_of), box_height, diagram.arrows);
}

Markup html_legend(const Diagram& diagram) {
  Markup keys;
  for (const auto& [colour, meaning] : diagram.legend) {
    keys += markup("<p class='legend key'><i style='background:{};opacity:{}'></i>{}</p>", colour,
                   colour_opacity, meaning);
  }
  if (const double largest = largest_share(diagram); largest > 0) {
    const Markup tint = diagram.tint
                            ? markup(" style='--heat:{};opacity:{}'", diagram.tint, deepest_tint)
                            : Markup();
    keys += markup("<p class='legend'>0%<span{}></span>{} of the {}</p>", tint,
                   percent_text(largest), diagram.measure);
  }
  return keys;
}

constexpr const char* file_style = R"(
text { fill: #1b2330; font: 9.5px system-ui, sans-serif; text-anchor: middle; }
text.label { font-size: 11px; font-weight: 500; }
text.key { font-size: 11px; text-anchor: start; }
text.title { font-size: 13px; font-weight: 650; text-anchor: start; }
path { fill: none; stroke: #97a1b0; stroke-width: 1.2; }
polygon { fill: #97a1b0; }
circle, rect.paper { fill: #fff; stroke: none; }
rect { fill: #f7964a; stroke: #97a1b0; stroke-width: .8; }
)";

}  // namespace

std::string svg_source(const Diagram& diagram, std::string_view title) {
  constexpr double border = 16;
  constexpr double line_height = 18;
  const GraphLayout layout = layout_of(diagram);
  double width = std::max(layout.size.x, 1.2 * letter_width * columns_of(excerpt(title)));
  double y = line_height - margin;
  Markup heading = markup("<text class='title' y='{}'>{}</text>\n", y, excerpt(title));
  const auto add_key = [&](const Markup& fill, const std::string& meaning) {
    y += line_height;
    width = std::max(width, line_height + letter_width * columns_of(meaning));
    heading += markup(
        "<rect y='{}' width='12' height='12' rx='3' {}/><text class='key' x='{}' "
        "y='{}'>{}</text>\n",
        y - 10, fill, line_height, y, meaning);
  };
  for (const auto& [colour, meaning] : diagram.legend)
    add_key(paint(colour, colour_opacity), meaning);
  if (const double largest = largest_share(diagram); largest > 0)
    add_key(paint_shade(diagram, 1),
            format("The deepest shade: {} of the {}", percent_text(largest), diagram.measure));
  y += line_height;

  return markup(
             "<svg xmlns='http://www.w3.org/2000/svg' width='{1:.0f}' height='{2:.0f}' "
             "viewBox='{0} {0} {1:.0f} {2:.0f}'>\n<style>{3}</style>\n"
             "<rect class='paper' x='{0}' y='{0}' width='100%' height='100%'/>\n"
             "{4}<g transform='translate({5:.1f} {6})'>\n{7}</g>\n</svg>\n",
             -border, width + 2 * border, y + layout.size.y + 2 * border,
             Markup::trusted(file_style), heading, (width - layout.size.x) / 2, y,
             draw(diagram, layout, -margin, layout.size.y + margin))
      .source();
}

// Networks are long and thin, so the drawing comes in strips, which flow into columns like text.
Markup html_diagram(const Diagram& diagram) {
  const GraphLayout layout = layout_of(diagram);
  const double width = std::ceil(layout.size.x) + 2 * margin;
  const std::vector<double> cuts = cuts_of(layout);
  Markup strips;
  for (std::size_t i = 1; i < cuts.size(); ++i) {
    const double top = cuts[i - 1];
    const double bottom = cuts[i];
    strips +=
        markup("<svg viewBox='{} {} {} {}' style='min-width:{:.0f}px;max-width:{}px'>\n{}</svg>\n",
               -margin, top, width, bottom - top, width * least_scale, width,
               draw(diagram, layout, top, bottom));
  }
  constexpr std::size_t strips_a_column = 6;
  return markup(
      "<div class='card diagram'>{}<div class='strips' style='columns:{:.0f}px "
      "{}'>\n{}</div></div>\n",
      html_legend(diagram), width * (1 + least_scale) / 2, cuts.size() / strips_a_column + 1,
      strips);
}

std::string dot_source(const Diagram& diagram) {
  const double largest = largest_share(diagram);
  std::string source = "digraph {\n  node [shape=box, style=\"rounded,filled\", fontname=sans];\n";
  for (std::size_t i = 0; i < diagram.boxes.size(); ++i) {
    const Diagram::Box& box = diagram.boxes[i];
    const std::string fill = box.colour
                                 ? format("{}{:02x}", box.colour, std::lround(255 * colour_opacity))
                                 : format("0.07 {:.3f} 1", 0.7 * shade_of(box, largest));
    const std::string badge =
        box.badge.empty() ? "" : format(", xlabel=\"{}\"", dot_escaped(box.badge));
    source += format("  {} [label=\"{}\\n{}\\n{}\", fillcolor=\"{}\"{}];\n", i,
                     dot_escaped(excerpt(box.name)), dot_escaped(excerpt(box.label)),
                     dot_escaped(box.detail), fill, badge);
  }
  for (const auto& [from, to] : diagram.arrows) source += format("  {} -> {};\n", from, to);
  return source + "}\n";
}

void add_diagram(Page& page, const Diagram& diagram) {
  try {
    page.add(html_diagram(diagram));
    page.add_note(
        "Follow the arrows down each column, then from the top of the next. Point at a "
        "box for its figures, or select it to go to its row.");
  } catch (const Error& error) {
    const std::filesystem::path path = graph_file(page.path());
    const auto reason = [&](const std::filesystem::path& shown) {
      return format(
          "The graph is not drawn, since {}. It is in '{}' instead; to draw that, install Graphviz "
          "and run `dot -Tsvg -O` on it.",
          excerpt(error.what(), 200, Keep::start), shown.string());
    };
    page.add_note(reason(path.filename()), Tone::warning);
    page.undrawn_graph = {dot_source(diagram), reason(path)};
  }
}

}  // namespace skerry
