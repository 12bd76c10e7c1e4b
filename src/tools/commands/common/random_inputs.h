#pragma once

#include <map>

#include "core/base/runnable.h"

namespace skerry {

/// The type and shape of an input that a model is planned or timed with.
struct InputShape {
  ValueInfo value;
  bool assumed = false;  ///< The model left sizes open, and the user gave none
};

/// Gives each open size of `inputs` a value: 224 for the sides of an image, 3 for its channels and
/// 1 for all else. Axes of one name get one size, that of `shapes` if it has any of them.
std::vector<InputShape> assume_shapes(const std::vector<ValueInfo>& inputs,
                                      const std::map<std::string, Shape>& shapes);

/// A line to end an error message with, that says which sizes were assumed. Empty if none were.
std::string assumptions_text(const std::vector<InputShape>& inputs);

/// Random values, the same on every call. Floats lie between 0 and 1, and 8-bit integers take any
/// value. Wider integers may be indices, so they are 0 or 1.
Tensors random_inputs(const std::vector<InputShape>& inputs);

/// Inputs that are only good for planning. Large ones are left uninitialized, so their pages are
/// never touched.
Tensors blank_inputs(const std::vector<InputShape>& inputs);

}  // namespace skerry
