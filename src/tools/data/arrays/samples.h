#pragma once

#include <optional>
#include <span>

#include "core/base/shape.h"

namespace skerry {

/// The sizes of an input that declares its rank: negative where open.
Shape declared_sizes(const ValueInfo& input);

/// Whether the model accepts a tensor of this shape for `input`.
bool fits(const Shape& shape, const ValueInfo& input);

/// What one sample of an input is.
enum class Unit {
  row,     ///< One step of the first axis; a batch stacks several
  tensor,  ///< All of the input
};

/// An array as `count` samples of one shape, end to end. The shape has the input's rank.
struct Division {
  Index count = 0;
  Shape sample;
};

/// How an array of `shape` divides into samples for `input`, if it does.
std::optional<Division> divide(const Shape& shape, const ValueInfo& input, Unit unit);

/// Samples of one shape, whose first axis has size 1, as one batch.
Tensor stacked(std::span<const Tensor> rows);

/// `tensor` as `dtype`, if that changes no value by more than a float's rounding.
std::optional<Tensor> converted_safely(const Tensor& tensor, DType dtype);

}  // namespace skerry
