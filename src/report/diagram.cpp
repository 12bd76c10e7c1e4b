#include "report/diagram.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "report/numbers.h"
#include "report/page_parts.h"

namespace skerry {
namespace {

using Point = Layout::Point;

// In pixels.
constexpr double box_height = 32;
constexpr double margin = 4;
constexpr double letter_width = 6.5;

/// A drawing shrinks to this much of its size to fit the page, and scrolls after that.
constexpr double least_scale = 0.6;

std::string label_of(const Diagram::Box& box) { return excerpt(box.label, 30, Keep::start); }

double width_of(const Diagram::Box& box) {
  const int letters = std::max({columns_of(label_of(box)), columns_of(box.detail) - 2, 10});
  return std::round(letters * letter_width) + 16;
}

double largest_share(const Diagram& diagram) {
  double largest = 0;
  for (const Diagram::Box& box : diagram.boxes) largest = std::max(largest, box.share);
  return largest;
}

double shade_of(const Diagram::Box& box, double largest) {
  return largest > 0 ? box.share / largest : 0;
}

Markup draw_box(const Diagram::Box& box, Point centre, double shade) {
  Markup tooltip(excerpt(box.name));
  for (const std::string& fact : box.facts) tooltip += markup("\n{}", excerpt(fact));
  const double width = width_of(box);
  return markup(
      "<a href='#{}' transform='translate({:.1f} {:.1f})'><title>{}</title>"
      "<rect x='{}' y='{}' width='{}' height='{}' rx='6' fill-opacity='{:.3f}'/>"
      "<text class='label' y='-2'>{}</text><text y='11'>{}</text></a>\n",
      box.target, centre.x, centre.y, tooltip, -width / 2, -box_height / 2, width, box_height,
      shade, label_of(box), box.detail);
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
std::vector<double> cuts_of(const Layout& layout) {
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

/// Networks are long and thin, so the drawing comes in strips, which flow into columns like text.
Markup draw(const Diagram& diagram, const Layout& layout) {
  const double largest = largest_share(diagram);
  const double width = std::ceil(layout.size.x) + 2 * margin;
  const std::vector<double> cuts = cuts_of(layout);
  Markup strips;
  for (std::size_t i = 1; i < cuts.size(); ++i) {
    const double top = cuts[i - 1];
    const double bottom = cuts[i];
    Markup shapes;
    for (const auto& curve : layout.curves) shapes += draw_arrow(curve, top, bottom);
    for (std::size_t b = 0; b < diagram.boxes.size(); ++b) {
      const Point centre = layout.centres[b];
      if (centre.y < top || centre.y >= bottom) continue;
      shapes += draw_box(diagram.boxes[b], centre, shade_of(diagram.boxes[b], largest));
    }
    strips +=
        markup("<svg viewBox='{} {} {} {}' style='min-width:{:.0f}px;max-width:{}px'>\n{}</svg>\n",
               -margin, top, width, bottom - top, width * least_scale, width, shapes);
  }
  const Markup legend = markup("<p class='legend'>0%<span></span>{} of the {}</p>",
                               percent_text(largest), diagram.measure);
  constexpr std::size_t strips_a_column = 6;
  return markup(
      "<div class='card diagram'>{}<div class='strips' style='columns:{:.0f}px "
      "{}'>\n{}</div></div>\n",
      largest > 0 ? legend : Markup(), width * (1 + least_scale) / 2,
      cuts.size() / strips_a_column + 1, strips);
}

}  // namespace

std::string dot_source(const Diagram& diagram) {
  const double largest = largest_share(diagram);
  std::string source = "digraph {\n  node [shape=box, style=\"rounded,filled\", fontname=sans];\n";
  for (std::size_t i = 0; i < diagram.boxes.size(); ++i) {
    const Diagram::Box& box = diagram.boxes[i];
    source += format("  {} [label=\"{}\\n{}\\n{}\", fillcolor=\"0.07 {:.3f} 1\"];\n", i,
                     dot_escaped(excerpt(box.name)), dot_escaped(excerpt(box.label)),
                     dot_escaped(box.detail), 0.7 * shade_of(box, largest));
  }
  for (const auto& [from, to] : diagram.arrows) source += format("  {} -> {};\n", from, to);
  return source + "}\n";
}

void add_diagram(Page& page, const Diagram& diagram) {
  std::vector<double> widths(diagram.boxes.size());
  std::ranges::transform(diagram.boxes, widths.begin(), width_of);
  try {
    page.add(draw(diagram, lay_out(widths, box_height, diagram.arrows)));
    page.add(
        note("Follow the arrows down each column, then from the top of the next. Point at a "
             "box for its figures, or select it to go to its row."));
  } catch (const Error& error) {
    std::filesystem::path path = page.path();
    path += ".dot";
    const auto reason = [&](const std::filesystem::path& shown) {
      return format(
          "The graph is not drawn, since {}. It is in '{}' instead; to draw that, install Graphviz "
          "and run `dot -Tsvg -O` on it.",
          excerpt(error.what(), 200, Keep::start), shown.string());
    };
    page.add(note(reason(path.filename()), Tone::warning));
    page.attach({path, dot_source(diagram), reason(path)});
  }
}

}  // namespace skerry
