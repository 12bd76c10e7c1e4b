#pragma once

#include "quantize/findings.h"
#include "tools/commands/common/report.h"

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

}  // namespace skerry
