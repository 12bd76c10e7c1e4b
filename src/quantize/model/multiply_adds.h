#pragma once

#include <string_view>

#include "core/base/function_ref.h"
#include "core/base/shape.h"
#include "core/graph/op.h"

namespace skerry::quantization {

/// Of a convolution, a product of matrices or a recurrent layer, in float or on integers; else 0.
/// `input` gives the shape of one by its position, and an empty one if that is not known.
double multiply_adds(const OpType& op, FunctionRef<Shape(int)> input, const Shape& result);

}  // namespace skerry::quantization
