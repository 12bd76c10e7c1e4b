#include "tools/commands/compile/accelerator/warnings.h"

#include <algorithm>

#include "core/base/patterns.h"
#include "core/base/text.h"

namespace skerry {
namespace {

using quantization::Findings;
using quantization::LayerFinding;

const LayerFinding* finding_of(const Findings& findings, const std::string& name) {
  const auto found = std::ranges::find(findings.layers, name, &LayerFinding::name);
  return found == findings.layers.end() ? nullptr : &*found;
}

void warn_of_weightless(const offload::Analysis& analysis, const Findings& findings,
                        const Strings& patterns, Progress& progress) {
  for (const std::string& pattern : patterns) {
    const auto is_named = [&](const std::string& node) { return matches_pattern(pattern, node); };
    const auto is_widened = [&](const offload::LayerInfo& layer) {
      const LayerFinding* finding = finding_of(findings, layer.name);
      return finding != nullptr && finding->weight_snr_db &&
             std::ranges::any_of(layer.nodes, is_named);
    };
    if (std::ranges::any_of(analysis.layers, is_widened)) continue;
    progress.warn(
        format("16-bit weights have no effect for '{}', which has no weights on the accelerator",
               printable(pattern)));
  }
}

}  // namespace

void check_bits(const quantization::QuantizerConfig& settings, const offload::SplitOptions& split,
                Progress& progress) {
  if (!split.is_quantized && !split.keeps_float) {
    settings_for(split, {}, settings);
  } else if (settings.asks_for_16_bits()) {
    progress.warn(format("the choice of bits has no effect, since the model {}",
                         split.is_quantized ? "is quantized already" : "stays in float"));
  }
}

void warn_of_result(const offload::Analysis& analysis, const std::optional<Findings>& findings,
                    const quantization::QuantizerConfig& settings,
                    const offload::SplitOptions& split, Progress& progress) {
  if (findings) warn_of_weightless(analysis, *findings, settings.wide_weight_nodes, progress);
  if (std::ranges::any_of(analysis.subgraphs, &offload::SubgraphInfo::is_offloaded)) return;
  progress.warn(format("nothing runs on the accelerator; the report says why{}",
                       split.is_quantized ? ". If its rounding is the reason, compile the float "
                                            "model, which is then quantized by the chip's rules"
                                          : ""));
}

}  // namespace skerry
