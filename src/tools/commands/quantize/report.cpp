// The tables of `quantize`.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tools/commands/quantize/findings.h"
#include "tools/commands/quantize/verdict.h"
#include "tools/report/numbers.h"

namespace skerry {
namespace {

using enum Table::Fit;
using quantization::Findings;
using quantization::LayerFinding;

/// On a terminal, more would scroll the worst out of sight.
constexpr std::size_t most_on_a_terminal = 15;
constexpr int narrowest_for_all_columns = 120;

std::string clipped_text(double fraction) {
  return fraction == 0 ? "0" : fraction < 5e-5 ? "<0.01%" : percent_text(fraction, 2);
}

/// With those of the weights, if they differ.
std::string bits_text(const LayerFinding& layer) {
  const int weights = layer.weight_bits.value_or(layer.bits);
  return weights == layer.bits ? std::to_string(weights) : format("{}/{}", layer.bits, weights);
}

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

}  // namespace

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

void write_text(const QuantizeResult& result, const Style& style, Sink out) {
  const Findings& findings = result.findings;
  std::vector<std::size_t> order = worst_first(findings);
  const bool on_terminal = style.width > 0;
  if (on_terminal) order.resize(std::min(order.size(), most_on_a_terminal));
  const bool brief = on_terminal && style.width < narrowest_for_all_columns;
  out(verdict_text(verdict_of(findings), style));
  out(layers_table(findings, order, brief).text(style));
  if (const std::size_t more = findings.layers.size() - order.size(); more > 0)
    out(style.paint(format("and {} more; --report and --json have all", more), Tone::faint) + "\n");
  out("\n" + summary_table(result).text(style) + "\n");
  for (const std::string& line : findings.notes) out(style.paint(line) + "\n");
  out(style.paint(format("Wrote '{}'", result.output.string())) + "\n");
}

}  // namespace skerry
