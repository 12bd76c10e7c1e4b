#pragma once

#include "core/backend/devices.h"
#include "tools/commands/common/report.h"

namespace skerry {

struct BackendsOptions : DisplayOptions {};

Schema schema_of(BackendsOptions& options);

struct BackendsResult {
  std::vector<BackendStatus> backends;  ///< The CPU, and then the GPUs, the preferred first
};

void write_text(const BackendsResult& result, const Style& style, Sink out);
void write_json(const BackendsResult& result, Sink out);

/// Finds what `--backend` can choose here. It runs the self-test on any GPU that has not had it.
BackendsResult backends();

}  // namespace skerry
