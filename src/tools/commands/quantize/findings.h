#pragma once

// Shows what the quantizer found, for `quantize` and for `compile`.

#include "quantize/findings.h"
#include "tools/report/json.h"
#include "tools/report/page.h"
#include "tools/report/page_parts.h"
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

}  // namespace skerry
