#pragma once

#include <span>

#include "core/graph/attributes.h"
#include "quantize/findings.h"
#include "tools/report/json.h"
#include "tools/report/page.h"
#include "tools/report/style.h"

namespace skerry {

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
