#pragma once

#include <map>

#include "core/base/runnable.h"

namespace skerry {

/// An input that Skerry made up, or one that a benchmark was fed.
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

/// The same on every call: floats between 0 and 1, any bytes, and for wider integers, which may be
/// indices, 0 or 1.
Tensors random_inputs(const std::vector<InputShape>& inputs);

/// For planning only. Large ones are left as they are allocated, so their pages cost nothing.
Tensors blank_inputs(const std::vector<InputShape>& inputs);

}  // namespace skerry
