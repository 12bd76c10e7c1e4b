#pragma once

// Values and names as C.

#include "targets/cortex_m/compiler/plan/plan.h"

namespace skerry::cortex_m {

std::string literal(const Word& word);

/// Of the types that a device holds, and of those that a caller gives.
std::string_view c_type(DType dtype);

/// Any text, with what could end or continue a comment replaced.
std::string comment_text(std::string_view text);

/// Any bytes, in quotes and in ASCII, so that every compiler reads the same ones.
std::string string_literal(std::string_view text);

/// Letters, digits and underscores that start with a letter. Empty if `text` has none of them.
std::string identifier_from(std::string_view text);

std::string uppercase(std::string text);

/// `items` with commas, in lines that start with `indent` and fit 100 columns.
std::string wrapped(const Strings& items, std::string_view indent);

/// The definition of a constant array. `placement` is the macro with its attributes.
std::string array_text(const Tensor& constant, std::string_view name, std::string_view placement);

/// Whether the device has the elements in the model's order.
bool is_in_order(const Port& port);

/// Loops over the device's elements in order, around a statement in which {} is the position among
/// the model's.
std::string element_loops(const Port& port, const std::string& statement);

}  // namespace skerry::cortex_m
