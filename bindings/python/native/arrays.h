#pragma once

#include <vector>

#include "interpreter.h"
#include "skerry/model_info.h"
#include "skerry/tensor.h"

namespace skerry::python {

/// Keeps alive the arrays whose memory tensors borrow. It must outlive those tensors, and be
/// destroyed with the GIL held.
using Lenders = std::vector<nb::object>;

/// What a caller gave for `input`. A contiguous array of the right type is borrowed, not copied.
Tensor tensor_from_python(nb::handle value, const ValueInfo& input, Lenders& lenders);

/// The same for a NumPy array of numbers or bools, which keeps its own type.
Tensor numbers_from_python(nb::handle array, const std::string& name, Lenders& lenders);

/// The cache that `value` is, if it is an output that is still as it was given. Otherwise no value.
Tensor cache_from_python(nb::handle value);

/// An array that shares the tensor's elements, a list of them for a sequence, or None. That of a
/// growing cache is read-only.
nb::object tensor_to_python(const Tensor& tensor);

nb::object shape_to_python(const Shape& shape);

/// Call this once, before any other function here.
void bind_arrays(nb::module_& module);

}  // namespace skerry::python
