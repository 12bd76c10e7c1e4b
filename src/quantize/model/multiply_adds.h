#pragma once

#include <string_view>

#include "core/base/function_ref.h"
#include "core/base/shape.h"
#include "core/graph/op.h"

namespace skerry::quantization {

/// The multiply-adds of a convolution, a matrix product or a recurrent layer, and 0 for any other
/// operator. `input` gives an input's shape by its position, or an empty shape if that is unknown.
double multiply_adds(const OpType& op, FunctionRef<Shape(int)> input, const Shape& result);

}  // namespace skerry::quantization
