#pragma once

// Shows what the quantizer found, for `quantize` and for `compile`.

#include <span>

#include "core/graph/attributes.h"
#include "quantize/findings.h"
#include "tools/report/json.h"
#include "tools/report/page.h"
#include "tools/report/style.h"
#include "tools/report/table.h"

namespace skerry {

/// The plots along the network, and the table of layers, each under a heading.
void add_errors(Page& page, const quantization::Findings& findings, std::string_view plots_title,
                std::string_view table_title);

/// The layers' positions, by their share of the error and then by their signal to noise.
std::vector<std::size_t> worst_first(const quantization::Findings& findings);

/// With the layers at `positions`. `brief` leaves out what a narrow terminal has no room for.
Table layers_table(const quantization::Findings& findings, std::span<const std::size_t> positions,
                   bool brief);

/// The signal-to-noise ratio of the worst of `outputs`, which must not be empty.
Figure noise_figure(const std::vector<quantization::OutputFinding>& outputs);

/// Such as "31.4 dB".
std::string decibel_text(double decibels);

/// Such as "-0.5 to 12.3".
std::string range_text(double min, double max);

Json json_of(const std::vector<quantization::OutputFinding>& outputs);

/// The summary, without the layers. It is null if nothing was quantized.
Json json_of(const std::optional<quantization::Findings>& findings);

/// The worst first.
Json json_of_layers(const quantization::Findings& findings);

/// Whether a quantized or compiled model can be trusted. Every such result starts with one.
struct Verdict {
  enum class Kind { good, poor, unchecked };

  Kind kind = Kind::unchecked;
  std::string sentence;
  Strings details;  ///< Sentences on the evidence, and on what widening cost

  std::string_view name() const;
  std::string text() const;  ///< The sentence and the details
};

Verdict verdict_of(const quantization::Findings& findings);

/// For a compilation. `emulated` compares an accelerator's outputs with the given model's.
Verdict verdict_of(const std::optional<quantization::Findings>& findings,
                   std::span<const quantization::OutputFinding> emulated = {});

/// A line to add to an error that wider layers may have caused. It names those layers and the ways
/// out, and is empty if none was widened.
std::string widened_text(const std::optional<quantization::Findings>& findings);

std::string verdict_text(const Verdict& verdict, const Style& style);

/// The keys that the JSON of a result starts with.
inline Json json_of(const Verdict& verdict) {
  return {{"verdict", verdict.name()}, {"verdict_text", verdict.text()}};
}

void add_verdict(Page& page, const Verdict& verdict);

}  // namespace skerry
