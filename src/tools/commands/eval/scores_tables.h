#pragma once

// What the text and the pages of `run` and `eval` have in common.

#include "tools/commands/common/results.h"
#include "tools/report/table.h"

namespace skerry {

std::string score_text(const RunResult& result, double score);
Table outputs_table(const RunResult::Item& item, int indent = 0);

std::string emulation_text(const Emulation& emulation);

/// With five classes or fewer, top-5 is always right.
inline bool tells_top5(const EvalResult& result) { return result.class_count > 5; }

}  // namespace skerry
