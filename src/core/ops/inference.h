#pragma once

#include "core/ops/table.h"

namespace skerry::ops {

/// Runs `infer`. The types are incomplete if it needed a fact that is not known yet.
std::vector<Type> infer_outputs(const Operator& op, const Node& node, Facts& facts);

/// The bytes of a value of a concrete type. Throws if that is over the limit.
Index byte_size(const Type& type);

/// The value as a tensor, if shape inference has worked out all its elements.
std::optional<Tensor> tracked_value(const Type& type);

/// Whether the node has half-precision inputs that its operator wants as float32.
bool needs_widening(const Definition& definition, const Operands& io);
bool needs_widening(const Definition& definition, std::span<const Tensor> inputs);

/// Rethrows `error` with the node and the types of its inputs in front.
[[noreturn]] void fail_at(const Node& node, FunctionRef<Type(ValueId)> type_of, const Error& error);

}  // namespace skerry::ops
