#pragma once

#include "core/graph/builder.h"

namespace skerry::onnx {

/// The attribute that marks, among the nodes of an older form, the one to inherit the name. It is
/// the one at which `passes::recognize` finds the whole again. Without it, the last inherits.
inline constexpr std::string_view heir_mark = "heir";

/// Takes from `node` the attributes that only state what older opsets do anyway.
void drop_idle_attributes(const Graph& graph, Node& node);

/// Builds what computes the node's one output in an older opset, and gives that, which is the last
/// that it built. Gives none, and builds no node, if it knows no older form.
Var older_form(Builder& builder, const Node& node);

}  // namespace skerry::onnx
