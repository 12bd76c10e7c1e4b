#pragma once

#include <optional>
#include <span>

#include "core/base/shape.h"

namespace skerry {

/// `sizes` without the axes of size 1.
Shape without_ones(std::span<const Index> sizes);

/// The sizes of an input that declares its rank: negative where open.
Shape declared_sizes(const ValueInfo& input);

/// The size of the first axis: -1 if it or the rank is open, and 0 if there is no such axis.
Index first_size(const ValueInfo& value);

/// Whether the model accepts a tensor of this shape for `input`.
bool fits(const Shape& shape, const ValueInfo& input);

/// What one sample of an input is.
enum class SampleUnit {
  row,     ///< One step of the first axis; a batch stacks several
  tensor,  ///< All of the input
};

/// An array seen as `count` consecutive samples of one shape. That shape has the input's rank.
struct SampleSplit {
  Index count = 0;
  Shape sample;
};

/// How an array of `shape` divides into samples for `input`, if it does.
std::optional<SampleSplit> split_into_samples(const Shape& shape, const ValueInfo& input,
                                              SampleUnit unit);

Tensor transposed(const Tensor& matrix);

/// `tensor` as `dtype`, if that changes no value by more than a float's rounding.
std::optional<Tensor> converted_safely(const Tensor& tensor, DType dtype);

}  // namespace skerry
