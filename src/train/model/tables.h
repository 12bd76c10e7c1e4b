#pragma once

// ONNX does not say which constants were learned. Where the exporter left no record, a constant's
// numbers and its name may tell.

#include <string_view>

#include "core/base/shape.h"

namespace skerry::training {

/// All take float32 tensors.
bool is_uniform(const Tensor& t);

/// As biases and scales are before any training.
bool is_uniform_row(const Tensor& t);

/// Whether all axes but one have size 1.
bool is_row(const Tensor& t);

/// Zeros beside ones or beside one very negative number, or numbers that no weight reaches.
bool is_mask(const Tensor& t);

/// Zeros, ones or one small number throughout: how parameters start, and no use as a fixed table.
bool is_fresh(const Tensor& t);

/// Sines and cosines, or even steps. No training leaves such numbers, and none starts from them.
bool follows_formula(const Tensor& t);

/// Whole numbers or halves, as anchors, grids and strides are.
bool has_round_numbers(const Tensor& t);

enum class Hint {
  none,
  learned,
  positions,  ///< Learned, and no preprocessing even on an input: an embedding or a token
  fixed,
  mixed,  ///< Its words, or its words and numbers, disagree
};

/// What the last part of a constant's name says.
Hint hint_of(std::string_view name, const Tensor& t);

}  // namespace skerry::training
