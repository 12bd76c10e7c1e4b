#pragma once

// ONNX does not say which constants were learned. Where the exporter left no record, a constant's
// numbers and its name may tell.

#include <string_view>

#include "core/base/shape.h"

namespace skerry::training {

/// Whether all elements are equal. This and the other functions take float32 tensors.
bool is_uniform(const Tensor& t);

/// Whether it is uniform and of rank 1, as biases and scales are before any training.
bool is_uniform_row(const Tensor& t);

/// Whether all axes but one have size 1.
bool is_row(const Tensor& t);

/// Whether it holds only zeros and either ones or one very negative number, or holds a number too
/// large for a weight.
bool is_mask(const Tensor& t);

/// Whether it is all zeros, all ones or one small number throughout. Parameters start like that,
/// and a fixed table would be useless.
bool is_initial_value(const Tensor& t);

/// Whether it holds sines and cosines, or evenly spaced numbers. Training neither starts from such
/// numbers nor arrives at them.
bool follows_formula(const Tensor& t);

/// Whether it holds only whole numbers and halves, as anchors, grids and strides do.
bool has_round_numbers(const Tensor& t);

enum class NameHint {
  none,
  learned,
  positions,  ///< An embedding or a token, which is learned even if it meets an input
  fixed,
  mixed,  ///< Its words, or its words and numbers, disagree
};

/// What the last part of a constant's name says.
NameHint hint_of(std::string_view name, const Tensor& t);

}  // namespace skerry::training
