#pragma once

#include "targets/cortex_m/compiler/plan/schedule.h"

namespace skerry::cortex_m {

/// A value as it lies in a buffer. Transposing, slicing and dequantizing only change the view.
/// Going through `shape` gives the value's elements in order, even if its own shape is another.
struct BufferView {
  int buffer = -1;
  Index offset = 0;  ///< In bytes
  QuantParams quant;
  Shape shape;
  Shape strides = strides_of(shape);  ///< In elements

  Index size() const { return element_count(shape); }
  bool is_dense() const;

  /// The same elements with `other` for a shape, if strides can give that.
  std::optional<BufferView> as(const Shape& other) const;

  /// Its axes in the order of their strides, if they then cover their bytes exactly once.
  std::optional<Ints> memory_order() const;

  /// The same view, from that element on.
  BufferView from(Index element) const;

  BufferRef operand(std::string name, Access access = Access::any) const;
};

/// How the device holds a type that is not quantized. An unsigned integer is a signed one with a
/// zero point, and wide types are narrowed. Throws for those that it cannot hold.
QuantParams storage_of(DType dtype);

/// `quant` as the members of `sk_coding`.
Argument argument(std::string name, const QuantParams& quant);

/// Four nested loops over several operands.
struct Loops {
  Ints sizes;
  std::vector<Ints> strides;  ///< For each operand
  Ints starts;                ///< The same
};

/// Loops that cover `shape`, with neighbouring axes merged. There are several if four are too few.
std::vector<Loops> loops_over(const Shape& shape, const std::vector<Shape>& strides);

}  // namespace skerry::cortex_m
