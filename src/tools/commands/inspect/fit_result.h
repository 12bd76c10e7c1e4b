#pragma once

#include "tools/commands/compile/toolchain.h"
#include "tools/commands/inspect/result.h"

namespace skerry {

/// The result of `inspect --target`.
struct FitResult {
  InspectResult model;
  const Target* target = nullptr;
  TargetFit fit;
};

void write_text(const FitResult& result, const Style& style, Sink out);
void write_json(const FitResult& result, Sink out);
void write_page(const FitResult& result, Page& page);

}  // namespace skerry
