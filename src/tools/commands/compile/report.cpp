#include <utility>

#include "tools/commands/compile/command.h"
#include "tools/commands/quantize/findings.h"
#include "tools/report/numbers.h"

namespace skerry {
namespace {

/// The toolchain's report, with rows and figures on how close the model stays to the float one.
TargetReport with_fidelity(const CompileResult& result) {
  TargetReport report = result.report;
  const auto& findings = result.findings;
  const bool is_emulated = !result.emulated.empty() || !findings;
  const auto& outputs = is_emulated ? result.emulated : findings->outputs;
  const char* how = is_emulated ? "emulated" : "quantized";
  for (const char* title = "Signal to noise"; const auto& [output, snr_db] : outputs) {
    report.summary.add({std::exchange(title, ""), format("{} for '{}', {} against float",
                                                         decibel_text(snr_db), output, how)});
  }
  if (!outputs.empty())
    report.figures.emplace_back(noise_figure(outputs)).detail += is_emulated ? ", emulated" : "";
  if (!findings) return report;

  report.summary.add({"Calibrated", "on " + counted(findings->samples, "sample")});
  if (findings->quantized_accuracy && findings->float_accuracy) {
    const double quantized = *findings->quantized_accuracy;
    const double exact = *findings->float_accuracy;
    report.summary.add({"Accuracy", format("{} quantized, and {} in float", percent_text(quantized),
                                           percent_text(exact))});
    report.figures.push_back(
        {"Accuracy", percent_text(quantized, 2), percent_text(exact, 2) + " in float"});
  }
  return report;
}

}  // namespace

Verdict CompileResult::verdict() const {
  Verdict found = verdict_of(findings, emulated);
  found.details.insert(found.details.end(), remarks.begin(), remarks.end());
  return found;
}

void write_text(const CompileResult& result, const Style& style, Sink out) {
  const std::string wrote =
      result.has_page
          ? format("Wrote '{}'; its report.html shows every layer", result.output.string())
          : format("Wrote '{}'", (result.output / "build").string());
  out(verdict_text(result.verdict(), style) + with_fidelity(result).text(style) +
      style.paint(wrote) + "\n");
}

void write_json(const CompileResult& result, Sink out) {
  Json json = json_of(result.verdict());
  json.update(json_of(result.report));
  // The toolchain may have put details under this key.
  Json quantization = json_of(result.findings);
  if (result.findings) quantization.update(json["quantization"]);
  json["quantization"] = quantization;
  write(json, out);
}

void write_page(const CompileResult& result, Page& page) {
  page.set_title(format("Compiled for {}", result.report.target->name),
                 result.path.empty() ? result.output : result.path);
  add_verdict(page, result.verdict());
  with_fidelity(result).add_overview(page);
  const auto& findings = result.findings;
  for (const std::string& line : findings ? findings->notes : Strings()) page.add_note(line);
  result.report.add_sections(page);
  if (findings && !findings->layers.empty())
    add_errors(page, *findings, "Quantization", "Error by layer");
}

void write_text(const TargetsResult& /*result*/, const Style& style, Sink out) {
  Table table({{"Target"}, {"Also"}, {"For", Table::Fit::prose}, {"Produces"}});
  for (const Target& t : targets())
    table.add({std::string(t.name), std::string(t.alias), std::string(t.summary),
               std::string(t.produces)});
  out(table.text(style));
}

void write_json(const TargetsResult& /*result*/, Sink out) {
  Json json;
  for (const Target& target : targets()) {
    json["targets"].push_back({{"name", target.name},
                               {"alias", target.alias.empty() ? Json() : Json(target.alias)},
                               {"summary", target.summary},
                               {"produces", target.produces}});
  }
  write(json, out);
}

}  // namespace skerry
