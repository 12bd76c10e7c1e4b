#pragma once

#include "core/graph/builder.h"

namespace skerry::onnx {

/// When a node is decomposed, this attribute marks the part that keeps its name: the one at which
/// `passes::recognize` finds the whole again. By default the last part keeps it.
inline constexpr std::string_view keeps_name_mark = "heir";

/// Removes the attributes that only state the default, and that older opsets would not know.
void drop_default_attributes(const Graph& graph, Node& node);

/// Builds the equivalent of a node with one output for an older opset, and gives the result, which
/// is the last value built. Gives none, and builds no node, if there is no older form.
Var older_form(Builder& builder, const Node& node);

}  // namespace skerry::onnx
