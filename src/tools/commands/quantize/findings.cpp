#include "tools/commands/quantize/findings.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tools/report/charts/charts.h"
#include "tools/report/numbers.h"

namespace skerry {
namespace {

using quantization::Findings;
using quantization::LayerFinding;

constexpr const char* anchor = "layer";

bool has_shares(const Findings& findings) {
  return std::ranges::any_of(
      findings.layers, [](const LayerFinding& layer) { return layer.error_share.has_value(); });
}

Markup plots(const Findings& findings, const std::vector<std::size_t>& order) {
  ColumnChart noise(" dB", ColumnChart::Scale::linear);
  ColumnChart shares("%", ColumnChart::Scale::linear);
  ColumnChart ranges("", ColumnChart::Scale::symmetric_log);
  ColumnChart clipping("%", ColumnChart::Scale::linear);
  std::vector<std::size_t> rows(order.size());
  for (std::size_t row = 0; row < order.size(); ++row) rows[order[row]] = row;

  for (std::size_t i = 0; i < rows.size(); ++i) {
    const LayerFinding& layer = findings.layers[i];
    const Ink ink = layer.bits == 8 ? Ink::main : layer.bits == 16 ? Ink::second : Ink::muted;
    const auto add = [&](ColumnChart& plot, std::vector<ColumnChart::Mark> marks,
                         const std::string& value) {
      plot.add_column(std::move(marks), format("{} ({}): {}", excerpt(layer.name), layer.op, value),
                      row_id(anchor, rows[i]));
    };
    // A layer that is almost exact would make all other bars tiny.
    constexpr double highest_db = 100;
    std::vector<ColumnChart::Mark> marks = {{0, std::min(layer.snr_db, highest_db), ink}};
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
  const auto html = [](const ColumnChart& plot, const char* title) {
    const Legend legend = {{Ink::main, "8 bits"},
                           {Ink::second, "16 bits"},
                           {Ink::muted, "float"},
                           {Ink::hot, "weights"},
                           {Ink::faint, "seen, but cut off"}};
    return plot.html(title, legend, "inputs", "outputs");
  };
  Markup first = html(noise, "Signal to noise");
  if (has_shares(findings)) first += html(shares, "Own share of the error");
  Markup second = html(ranges, "Range");
  return beside(first, second += html(clipping, "Values clipped"));
}

std::string clipped_text(double fraction) {
  return fraction == 0 ? "0" : fraction < 5e-5 ? "<0.01%" : percent_text(fraction, 2);
}

/// The bits of the activations, followed by those of the weights if they differ.
std::string bits_text(const LayerFinding& layer) {
  const int weights = layer.weight_bits.value_or(layer.bits);
  return weights == layer.bits ? std::to_string(weights) : format("{}/{}", layer.bits, weights);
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

  page.add_heading(
      plots_title,
      "A column for each layer, in the order in which they run. Each links to its row.");
  page.add(plots(findings, order));

  if (findings.outputs.size() > 1) {
    Table table({{"Output", Table::Fit::name}, {"Signal to noise", Table::Fit::right}});
    for (const auto& [name, snr_db] : findings.outputs) table.add({name, decibel_text(snr_db)});
    page.add_heading("Outputs");
    page.add(beside(html_table(table), {}));
  }

  page.add_heading(
      table_title,
      format("The worst first. {}SNR, a layer's signal to noise, includes the errors of all before "
             "it. "
             "Weights is that of its weights alone. Range is what its integers span, and Seen what "
             "the "
             "samples did.",
             has_shares(findings) ? "Error is the layer's own share of the outputs' error. " : ""));
  const auto share = [&](std::size_t i) { return findings.layers[i].error_share.value_or(0); };
  page.add(
      html_table(layers_table(findings, order, false), {"Error", mapped(order, share), anchor}));
}

std::string decibel_text(double decibels) {
  if (decibels >= quantization::exact_snr_db) return "exact";
  if (std::isinf(decibels)) return "no signal";
  return format("{:.1f} dB", decibels);
}

std::string range_text(double min, double max) {
  const auto text = [](double x) {
    return std::abs(x) >= 100 && std::abs(x) < 1e6 ? format("{:.0f}", x)
                                                   : format("{:.3g}", x + 0.0);
  };
  return format("{} to {}", text(min), text(max));
}

std::vector<std::size_t> worst_first(const Findings& findings) {
  std::vector<std::size_t> order(findings.layers.size());
  std::iota(order.begin(), order.end(), 0);
  const auto key = [&](std::size_t i) {
    const auto number = [](double x) { return std::isnan(x) ? -HUGE_VAL : x; };
    const LayerFinding& layer = findings.layers[i];
    return std::tuple(number(-layer.error_share.value_or(0)), number(layer.snr_db), i);
  };
  std::ranges::sort(order, {}, key);
  return order;
}

Table layers_table(const Findings& findings, std::span<const std::size_t> positions, bool brief) {
  using enum Table::Fit;
  Table table({{"Layer", name},
               {"Operator", prose},
               {"Bits", right},
               {"Error", right},
               {"SNR", right},
               {"Weights", right},
               {"Range", right},
               {"Seen", right},
               {"Clipped", right},
               {"Why wider", prose}});
  for (const std::size_t position : positions) {
    const LayerFinding& layer = findings.layers[position];
    const bool is_float = layer.bits == 32;
    table.add(
        {layer.name, layer.op, bits_text(layer),
         layer.error_share ? percent_text(*layer.error_share) : "", decibel_text(layer.snr_db),
         layer.weight_snr_db && !brief ? decibel_text(*layer.weight_snr_db) : "",
         is_float ? "" : range_text(layer.min, layer.max),
         brief ? "" : range_text(layer.seen_min, layer.seen_max),
         is_float ? "" : clipped_text(layer.clipped), brief ? "" : layer.reason},
        is_float ? Tone::faint : Tone::plain);
  }
  return table;
}

Json json_of(const std::vector<quantization::OutputFinding>& outputs) {
  return mapped(outputs,
                [](const auto& o) { return Json{{"name", o.name}, {"snr_db", o.snr_db}}; });
}

Json json_of(const std::optional<quantization::Findings>& findings) {
  if (!findings) return nullptr;
  const quantization::WideningCost& widening = findings->widening;
  return {{"samples", findings->samples},
          {"held_out_samples", findings->held_out},
          {"widening",
           {{"layers", widening.layers},
            {"estimated_time_ratio", widening.time_ratio},
            {"size_ratio", widening.size_ratio}}},
          {"outputs", json_of(findings->outputs)},
          {"top1_agreement", findings->top1_agreement},
          {"float_accuracy", findings->float_accuracy},
          {"quantized_accuracy", findings->quantized_accuracy},
          {"mac_share_8bit", findings->mac_share_8bit},
          {"activation_share_8bit", findings->activation_share_8bit},
          {"notes", findings->notes}};
}

Json json_of_layers(const quantization::Findings& findings) {
  Json list = Json::array();
  for (const std::size_t position : worst_first(findings)) {
    const quantization::LayerFinding& layer = findings.layers[position];
    list.push_back({{"name", layer.name},
                    {"op", layer.op},
                    {"position", position},
                    {"bits", layer.bits},
                    {"weight_bits", layer.weight_bits},
                    {"reason", layer.reason},
                    {"error_share", layer.error_share},
                    {"snr_db", layer.snr_db},
                    {"weight_snr_db", layer.weight_snr_db},
                    {"min", layer.min},
                    {"max", layer.max},
                    {"seen_min", layer.seen_min},
                    {"seen_max", layer.seen_max},
                    {"clipped", layer.clipped}});
  }
  return list;
}

}  // namespace skerry
