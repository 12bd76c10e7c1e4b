#pragma once

// What the writers of JSON share. Only they include this, since it is slow to compile.

#include <nlohmann/json.hpp>

#include "quantize/findings.h"
#include "tools/commands/common/report.h"
#include "tools/commands/quantize/verdict.h"

namespace skerry {

using Json = nlohmann::ordered_json;

/// On one line unless `indent` is given. ASCII alone, so that no name can steer a terminal.
inline std::string text_of(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', true, Json::error_handler_t::replace);
}

inline void write(const Json& json, Sink out) { out(text_of(json, 2) + "\n"); }

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

inline double milliseconds(double seconds) { return seconds * 1e3; }

Json json_of(const InputShape& input);
Json json_of(const InspectResult& result);
Json json_of(const BenchResult& result);
Json json_of(const BoardReport& board);
Json json_of(const std::vector<quantization::OutputFinding>& outputs);

/// The keys that a result starts with.
inline Json json_of(const Verdict& verdict) {
  return {{"verdict", verdict.name()}, {"verdict_text", verdict.text()}};
}

/// What the report of a compilation says of quantization. Null if there was none.
Json json_of(const std::optional<quantization::Findings>& findings);

/// The worst first.
Json json_of_layers(const quantization::Findings& findings);

}  // namespace skerry
