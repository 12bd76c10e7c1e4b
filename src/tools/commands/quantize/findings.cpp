// The page of `quantize`.

#include <algorithm>

#include "tools/commands/quantize/findings.h"
#include "tools/commands/quantize/verdict.h"
#include "tools/report/numbers.h"
#include "tools/report/page_parts.h"
#include "tools/report/plot.h"

namespace skerry {
namespace {

using quantization::Findings;
using quantization::LayerFinding;
using Ink = Plot::Ink;

constexpr const char* anchor = "layer";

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

bool has_shares(const Findings& findings) {
  return std::ranges::any_of(
      findings.layers, [](const LayerFinding& layer) { return layer.error_share.has_value(); });
}

Markup plots(const Findings& findings, const std::vector<std::size_t>& order) {
  Plot noise(" dB", Plot::Scale::linear);
  Plot shares("%", Plot::Scale::linear);
  Plot ranges("", Plot::Scale::signed_log);
  Plot clipping("%", Plot::Scale::linear);
  std::vector<std::size_t> rows(order.size());
  for (std::size_t row = 0; row < order.size(); ++row) rows[order[row]] = row;

  for (std::size_t i = 0; i < rows.size(); ++i) {
    const LayerFinding& layer = findings.layers[i];
    const Ink ink = layer.bits == 8 ? Ink::main : layer.bits == 16 ? Ink::second : Ink::muted;
    const auto add = [&](Plot& plot, std::vector<Plot::Mark> marks, const std::string& value) {
      plot.add_column(std::move(marks), format("{} ({}): {}", excerpt(layer.name), layer.op, value),
                      row_id(anchor, rows[i]));
    };
    // A layer that is exact but for rounding would flatten the rest.
    constexpr double highest_db = 100;
    std::vector<Plot::Mark> marks = {{0, std::min(layer.snr_db, highest_db), ink}};
    if (layer.weight_snr_db) {
      const double weights = std::min(*layer.weight_snr_db, highest_db);
      marks.push_back({weights, weights, Ink::hot});
    }
    add(noise, marks, decibel_text(layer.snr_db));
    const double share = layer.error_share.value_or(0);
    add(shares, {{0, 100 * share, ink}}, percent_text(share));
    add(ranges, {{layer.seen_min, layer.seen_max, Ink::faint}, {layer.min, layer.max, ink}},
        format("{}, of {}", range_text(layer.min, layer.max),
               range_text(layer.seen_min, layer.seen_max)));
    add(clipping, {{0, 100 * layer.clipped, ink}}, percent_text(layer.clipped, 3));
  }
  for (Plot* plot : {&noise, &shares, &ranges, &clipping}) {
    plot->explain(Ink::main, "8 bits");
    plot->explain(Ink::second, "16 bits");
    plot->explain(Ink::muted, "float");
    plot->explain(Ink::hot, "weights");
    plot->explain(Ink::faint, "seen, but cut off");
  }
  const auto html = [](const Plot& plot, const char* title) {
    return plot.html(title, "inputs", "outputs");
  };
  Markup first = html(noise, "Signal to noise");
  if (has_shares(findings)) first += html(shares, "Own share of the error");
  Markup second = html(ranges, "Range");
  return beside(first, second += html(clipping, "Values clipped"));
}

}  // namespace

Figure noise_figure(const std::vector<quantization::OutputFinding>& outputs) {
  const auto worst = std::ranges::min(outputs, {}, &quantization::OutputFinding::snr_db);
  return {"Signal to noise", decibel_text(worst.snr_db),
          outputs.size() > 1 ? "of the worst output" : "of the output"};
}

void add_errors(Page& page, const Findings& findings, std::string_view plots_title,
                std::string_view table_title) {
  const std::vector<std::size_t> order = worst_first(findings);

  page.add_heading(plots_title);
  page.add(note("A column for each layer, in the order in which they run. Each links to its row."));
  page.add(plots(findings, order));

  if (findings.outputs.size() > 1) {
    Table table({{"Output", Table::Fit::name}, {"Signal to noise", Table::Fit::right}});
    for (const auto& [name, snr_db] : findings.outputs) table.add({name, decibel_text(snr_db)});
    page.add_heading("Outputs");
    page.add(beside(html_table(table), {}));
  }

  page.add_heading(table_title);
  page.add(note(format(
      "The worst first. {}SNR, a layer's signal to noise, includes the errors of all before it. "
      "Weights is that of its weights alone. Range is what its integers span, and Seen what the "
      "samples did.",
      has_shares(findings) ? "Error is the layer's own share of the outputs' error. " : "")));
  TableExtras extras{.bars_after = "Error", .anchor = anchor};
  for (const std::size_t i : order)
    extras.bars.push_back(findings.layers[i].error_share.value_or(0));
  page.add(html_table(layers_table(findings, order, false), extras));
}

void write_page(const QuantizeResult& result, Page& page) {
  page.set_title("Quantization", result.path.empty() ? result.output : result.path);
  add_verdict(page, verdict_of(result.findings));
  page.add(headline(result));
  for (const std::string& line : result.findings.notes) page.add(note(line));
  add_errors(page, result.findings, "Along the network", "Layers");
}

}  // namespace skerry
