#pragma once

// Prints values and names as C source.

#include "targets/cortex_m/compiler/plan/plan.h"

namespace skerry::cortex_m {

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

}  // namespace skerry::cortex_m
