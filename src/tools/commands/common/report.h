#pragma once

#include "core/base/function_ref.h"
#include "tools/commands/common/results.h"
#include "tools/report/page.h"
#include "tools/report/style.h"

namespace skerry {

/// Takes a report piece by piece, so that a long one is never whole in memory.
using Sink = FunctionRef<void(std::string_view)>;

/// Tables for people.
void write_text(const RunResult& result, const Style& style, Sink out);
void write_text(const EvalResult& result, const Style& style, Sink out);
void write_text(const InspectResult& result, const Style& style, Sink out);
void write_text(const BenchResult& result, const Style& style, Sink out);

/// One JSON object, in ASCII. NaN and infinity become null, and stray bytes U+FFFD.
void write_json(const RunResult& result, Sink out);
void write_json(const EvalResult& result, Sink out);
void write_json(const InspectResult& result, Sink out);
void write_json(const BenchResult& result, Sink out);

/// Fills an empty page.
void write_page(const RunResult& result, Page& page);
void write_page(const EvalResult& result, Page& page);
void write_page(const InspectResult& result, Page& page);
void write_page(const BenchResult& result, Page& page);

}  // namespace skerry
