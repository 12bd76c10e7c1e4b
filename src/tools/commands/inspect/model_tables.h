#pragma once

#include "tools/commands/common/results.h"
#include "tools/report/table.h"

// The rows of `inspect` and `bench`, for terminals and pages alike.

namespace skerry {

Table about_table(const InspectResult& result);
Table values_table(const char* title, const std::vector<ValueInfo>& values);
Table operators_table(const InspectResult& result);

/// Adds a row for each input to a table of two columns.
void add_inputs(Table& table, const char* title, const std::vector<InputShape>& inputs);

/// What was measured, and on what.
Table setup_table(const BenchResult& result);
std::string latency_text(const BenchResult& result);

/// If `narrow`, without shapes, and with names that do not repeat the operator.
Table layers_table(const BenchResult::Breakdown& profile, bool narrow = false);
Table sums_table(const char* title, const std::vector<BenchResult::Sum>& sums,
                 const BenchResult::Work& total);

/// The same layers without times, with their shares of the multiply-adds.
Table steps_table(const InspectResult::Cost& cost);
double share_of_macs(const StepProfile& step, const InspectResult::Cost& cost);

/// Sentences that explain the column "Peak".
std::vector<std::string> peak_notes(const BenchResult::Breakdown& profile);

}  // namespace skerry
