#pragma once

#include "core/backend/backend.h"
#include "core/base/runnable.h"

namespace skerry {

/// Runs a primitive once on the host, outside any plan. `outputs` are its concrete types, and
/// `inputs` has a null for each input that is left out.
Tensors compute(const Backend& host, const ops::Operator& op, const Node& node, ops::Facts& facts,
                std::span<const Type> outputs, std::span<const Tensor* const> inputs);

/// The same, for a node whose inputs may be caches with spare rows. If it `grows_caches`, so may
/// its outputs. `needs` gets what the kernel says of itself.
Tensors compute(const Backend& host, const ops::Operator& op, const Node& node, ops::Facts& facts,
                std::span<const Type> outputs, std::span<const Tensor* const> inputs,
                bool grows_caches, Needs& needs);

}  // namespace skerry
