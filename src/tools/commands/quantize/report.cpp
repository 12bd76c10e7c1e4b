#include <algorithm>

#include "tools/commands/quantize/command.h"
#include "tools/commands/quantize/findings.h"
#include "tools/report/numbers.h"

namespace skerry {
namespace {

using enum Table::Fit;
using quantization::Findings;

/// On a terminal, more would scroll the worst out of sight.
constexpr std::size_t most_on_a_terminal = 15;
constexpr int narrowest_for_all_columns = 120;

Table summary_table(const QuantizeResult& result) {
  const Findings& f = result.findings;
  Table table({{}, {"", right}, {"", name}});
  table.add({"Samples", grouped_text(f.samples), ""});
  for (const auto& [output, snr_db] : f.outputs)
    table.add({"Signal to noise", decibel_text(snr_db), output}, Tone::strong);
  if (f.top1_agreement)
    table.add({"Same top-1", percent_text(*f.top1_agreement, 2), "as in float"});
  if (f.quantized_accuracy && f.float_accuracy) {
    table.add({"Accuracy", percent_text(*f.quantized_accuracy, 2),
               percent_text(*f.float_accuracy, 2) + " in float"},
              Tone::strong);
  }
  table.add({"In 8 bits", percent_text(f.mac_share_8bit),
             format("of MACs, and {} of activations", percent_text(f.activation_share_8bit))});
  table.add({"Weights", bytes_text(result.quantized_bytes),
             bytes_text(result.float_bytes) + " in float"});
  return table;
}

Markup headline(const QuantizeResult& result) {
  const Findings& f = result.findings;
  std::vector<Figure> row;
  if (!f.outputs.empty()) row.push_back(noise_figure(f.outputs));
  if (f.quantized_accuracy && f.float_accuracy) {
    row.push_back({"Accuracy", percent_text(*f.quantized_accuracy, 2),
                   percent_text(*f.float_accuracy, 2) + " in float"});
  }
  if (f.top1_agreement)
    row.push_back({"Same top-1", percent_text(*f.top1_agreement, 2), "as in float"});
  row.push_back({"MACs in 8 bits", percent_text(f.mac_share_8bit),
                 percent_text(f.activation_share_8bit) + " of activations"});
  row.push_back({"Weights", bytes_text(result.quantized_bytes),
                 bytes_text(result.float_bytes) + " in float"});
  row.push_back(
      {"Samples", grouped_text(f.samples),
       f.held_out > 0 ? grouped_text(f.held_out) + " held out" : "also used to calibrate"});
  return figures(row);
}

}  // namespace

void write_text(const QuantizeResult& result, const Style& style, Sink out) {
  const Findings& findings = result.findings;
  std::vector<std::size_t> order = worst_first(findings);
  const bool on_terminal = style.width > 0;
  if (on_terminal) order.resize(std::min(order.size(), most_on_a_terminal));
  const bool brief = on_terminal && style.width < narrowest_for_all_columns;
  out(verdict_text(verdict_of(findings), style));
  out(layers_table(findings, order, brief).text(style));
  if (const std::size_t more = findings.layers.size() - order.size(); more > 0)
    out(style.line(format("and {} more; --report and --json have all", more), Tone::faint));
  out("\n" + summary_table(result).text(style) + "\n");
  for (const std::string& line : findings.notes) out(style.line(line));
  out(style.line(format("Wrote '{}'", result.output.string())));
}

void write_json(const QuantizeResult& result, Sink out) {
  const quantization::Findings& findings = result.findings;
  Json json = json_of(verdict_of(findings));
  json["output"] = result.output.string();
  if (result.backend.asked.name != "cpu") json.update(backend_json(result.backend));
  json.update(json_of(std::optional(findings)));
  json.update({{"float_weight_bytes", result.float_bytes},
               {"quantized_weight_bytes", result.quantized_bytes},
               {"layers", json_of_layers(findings)}});
  write(json, out);
}

void write_page(const QuantizeResult& result, Page& page) {
  page.set_title("Quantization", result.path.empty() ? result.output : result.path);
  add_verdict(page, verdict_of(result.findings));
  page.add(headline(result));
  if (result.backend.device)
    page.add_note(format("The float model ran on {}.", gpu_text(result.backend)));
  for (const std::string& line : result.findings.notes) page.add_note(line);
  add_errors(page, result.findings, "Along the network", "Layers");
}

}  // namespace skerry
