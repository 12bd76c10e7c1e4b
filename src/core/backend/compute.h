#pragma once

#include "core/backend/backend.h"
#include "core/base/runnable.h"

namespace skerry {

/// Runs a primitive once on the host, outside any plan. `outputs` are its concrete types, and
/// `inputs` has a null for each input that is left out.
Tensors compute(const Backend& host, const ops::Operator& op, const Node& node, ops::Facts& facts,
                std::span<const Type> outputs, std::span<const Tensor* const> inputs);

}  // namespace skerry
