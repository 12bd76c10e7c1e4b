// The parts of tools/report, for the pages, tables and charts that Python code writes.

#include "module.h"

#include "tools/report/charts/charts.h"
#include "tools/report/numbers.h"
#include "tools/report/page.h"

namespace skerry::python {
namespace {

std::string report_text(nb::handle text) { return text_from_python(text, "the text of a report"); }

/// Each column is its title, and whether it is aligned to the right.
Table table_from_python(nb::handle columns, nb::handle rows, nb::handle failed) {
  std::vector<Table::Column> heading;
  for (const nb::handle column : columns)
    heading.push_back({report_text(column[0]),
                       nb::cast<bool>(column[1]) ? Table::Fit::right : Table::Fit::prose});
  Table table(heading);
  for (std::size_t i = 0; i < nb::len(rows); ++i) {
    const bool has_failed = !failed.is_none() && nb::cast<bool>(failed[i]);
    table.add(texts_from_python(rows[i]), has_failed ? Tone::error : Tone::plain);
  }
  return table;
}

void add_figures(Page& page, nb::handle items) {
  std::vector<Figure> row;
  for (const nb::handle item : items)
    row.push_back({report_text(item[0]), report_text(item[1]), report_text(item[2])});
  page.add(figures(row));
}

void add_scatters(Page& page, nb::handle charts) {
  Markup all;
  for (const nb::handle chart : charts) {
    std::vector<ScatterPoint> points;
    for (const nb::handle p : nb::object(chart[1])) {
      points.push_back({nb::cast<double>(p[0]), nb::cast<double>(p[1]),
                        static_cast<Ink>(nb::cast<int>(p[2])), report_text(p[3]), report_text(p[4]),
                        report_text(p[5]), report_text(p[6])});
    }
    all += scatter_chart(report_text(chart[0]), std::move(points),
                         [&](double cost) { return report_text(chart[2](cost)); });
  }
  page.add(beside(all, {}));
}

nb::object ratio_chart(nb::handle texts, nb::handle bars) {
  RatioChart chart = {report_text(texts[0]), report_text(texts[1]), report_text(texts[2]),
                      report_text(texts[3])};
  for (const nb::handle bar : bars) {
    const auto ratio = bar[2].is_none() ? std::nullopt : std::optional(nb::cast<double>(bar[2]));
    chart.bars.push_back({report_text(bar[0]), report_text(bar[1]), ratio, nb::cast<double>(bar[3]),
                          nb::cast<double>(bar[4]), report_text(bar[5])});
  }
  return text_to_python(chart.svg());
}

}  // namespace

void bind_report(nb::module_& module) {
  nb::class_<Page>(module, "Page")
      .def("__init__",
           [](Page* page, nb::handle kind, nb::handle subject) {
             (new (page) Page(""))->set_title(report_text(kind), report_text(subject));
           })
      .def("add_heading",
           [](Page& page, nb::handle title) { page.add_heading(report_text(title)); })
      .def("add_note",
           [](Page& page, nb::handle text, bool is_error) {
             page.add(note(report_text(text), is_error ? Tone::error : Tone::plain));
           })
      .def("add_figures", add_figures)
      .def("add_scatters", add_scatters)
      .def("add_table",
           [](Page& page, nb::handle columns, nb::handle rows, nb::handle failed) {
             page.add(html_table(table_from_python(columns, rows, failed), {.anchor = "row"}));
           })
      .def("html", [](const Page& page) { return text_to_python(page.html()); });
  module.def("table_text", [](nb::handle columns, nb::handle rows) {
    return text_to_python(table_from_python(columns, rows, nb::none()).text({}));
  });
  module.def("ratio_chart", ratio_chart);
  module.def("time_text", [](double seconds) { return text_to_python(time_text(seconds)); });
  module.def("scaled_text", [](double count) { return text_to_python(scaled_text(count)); });
}

}  // namespace skerry::python
