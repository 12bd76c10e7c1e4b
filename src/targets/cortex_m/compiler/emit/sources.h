#pragma once

#include <map>

#include "targets/cortex_m/compiler/plan/plan.h"

namespace skerry::cortex_m {

/// The files of `build/`, by name.
std::map<std::string, std::string> sources_of(const FirmwarePlan& plan);

/// `inference.h`, which is all that a firmware includes.
std::string header_of(const FirmwarePlan& plan);
std::string example_source(const FirmwarePlan& plan);

/// The comment that each C file starts with.
std::string banner(const FirmwarePlan& plan, std::string_view purpose);

/// The code for the plan's pixel inputs and labels in `inference.h`. Empty if it has neither.
std::string metadata_declarations(const FirmwarePlan& plan);

/// The same for `inference.cpp`.
std::string metadata_definitions(const FirmwarePlan& plan);

/// The files of cortex_m/kernels that a plan needs, by their stems, such as "conv" and "window".
/// Each comes after those that it includes.
Strings parts_needed(const FirmwarePlan& plan);
bool needs_part(const FirmwarePlan& plan, std::string_view part);

/// The functions of those files that the linker sees.
Strings exported_functions(const FirmwarePlan& plan);

/// Joins the headers or the sources of those files, as `suffix` says, without the code for other
/// extensions.
std::string runtime_text(const FirmwarePlan& plan, std::string_view suffix);

// Prints values and names as C source.

std::string literal(const Word& word);

/// The C type for an element type of the device or of the model.
std::string_view c_type(DType dtype);

/// Makes any text safe inside a C comment, by replacing characters that could end or continue it.
std::string comment_text(std::string_view text);

/// Quotes any bytes as a C string. The result is ASCII, so that every compiler reads the same
/// bytes.
std::string string_literal(std::string_view text);

/// Turns `text` into a C identifier that starts with a letter. Empty if `text` has no letter or
/// digit.
std::string identifier_from(std::string_view text);

std::string uppercase(std::string text);

/// Joins `items` with commas, in lines that start with `indent` and fit 100 columns.
std::string wrapped(const Strings& items, std::string_view indent);

/// The definition of a constant array. `placement` is the macro with its attributes.
std::string array_text(const Tensor& constant, std::string_view name, std::string_view placement);

/// Whether the device stores the elements in the same order as the model.
bool is_in_order(const Port& port);

/// Prints loops that run `statement` for each element in the device's order. A {} in the statement
/// becomes that element's position in the model's order.
std::string element_loops(const Port& port, const std::string& statement);

/// `pattern` with the named `args`, and with the plan's name for {name} and {NAME}.
template <class... Args>
std::string filled(const char* pattern, const FirmwarePlan& plan, const Args&... args) {
  return format(fmt::runtime(pattern), fmt::arg("name", plan.name),
                fmt::arg("NAME", uppercase(plan.name)), args...);
}

}  // namespace skerry::cortex_m
