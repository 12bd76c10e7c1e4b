#pragma once

#include "quantize/findings.h"
#include "tools/commands/common/report.h"
#include "tools/report/page_parts.h"
#include "tools/report/table.h"

namespace skerry {

struct QuantizeResult {
  std::filesystem::path path;  ///< Empty for a model that came as bytes
  std::filesystem::path output;
  Index float_bytes = 0;  ///< Of the constants
  Index quantized_bytes = 0;
  quantization::Findings findings;
};

void write_text(const QuantizeResult& result, const Style& style, Sink out);
void write_json(const QuantizeResult& result, Sink out);
void write_page(const QuantizeResult& result, Page& page);

/// The plots along the network, and the table of layers, each under a heading.
void add_errors(Page& page, const quantization::Findings& findings, std::string_view plots_title,
                std::string_view table_title);

// What the three have in common.

/// The layers' positions, by their share of the error and then by their signal to noise.
std::vector<std::size_t> worst_first(const quantization::Findings& findings);

/// With the layers at `positions`. `brief` leaves out what a narrow terminal has no room for.
Table layers_table(const quantization::Findings& findings, std::span<const std::size_t> positions,
                   bool brief);

/// That of the worst of `outputs`, which is not empty.
Figure noise_figure(const std::vector<quantization::OutputFinding>& outputs);

/// Such as "31.4 dB".
std::string decibel_text(double decibels);

/// Such as "-0.5 to 12.3".
std::string range_text(double min, double max);

}  // namespace skerry
