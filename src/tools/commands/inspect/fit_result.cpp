#include "tools/commands/inspect/fit_result.h"

#include "core/base/text.h"

namespace skerry {

void write_text(const FitResult& result, const Style& style, Sink out) {
  write_text(result.model, style, out);
  const TargetFit& fit = result.fit;
  out("\n" + (fit.report ? fit.report->text(style) : ""));
  if (fit.report && fit.problem.empty()) return;
  const std::string verdict =
      fit.report ? "It does not fit:" : format("It does not run on {}.", result.target->name);
  out(format("{} {}\n", style.paint(verdict, Tone::warning),
             printable(fit.problem, Newlines::keep)));
  if (!fit.unsupported.empty()) out(unsupported_table("Does not run", fit.unsupported).text(style));
}

void write_json(const FitResult& result, Sink out) {
  const TargetFit& fit = result.fit;
  Json json = json_of(result.model);
  json["target"] = {{"name", result.target->name},
                    {"runs", fit.report.has_value()},
                    {"fits", fit.report && fit.problem.empty()},
                    {"estimated", fit.from_random_samples},
                    {"problem", fit.problem.empty() ? Json() : Json(fit.problem)},
                    {"unsupported", json_of(fit.unsupported)}};
  if (fit.report) json["target"].update(fit.report->json);
  write(json, out);
}

void write_page(const FitResult& result, Page& page) {
  write_page(result.model, page);
  page.add_heading(format("On {}", result.target->name));
  const TargetFit& fit = result.fit;
  if (!fit.problem.empty()) page.add(note(fit.problem, Tone::warning));
  if (!fit.unsupported.empty())
    page.add(html_table(unsupported_table("Does not run", fit.unsupported)));
  if (!fit.report) return;
  fit.report->add_overview(page);
  fit.report->add_sections(page);
}

}  // namespace skerry
