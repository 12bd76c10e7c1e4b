#pragma once

#include "targets/cortex_m/compiler/plan/schedule.h"

namespace skerry::cortex_m {

/// Says where a value lies in a buffer. A transpose, a slice or a dequantization only changes the
/// view. Iterating over `shape` visits the value's elements in order, although the value's own
/// shape may be a different one.
struct BufferView {
  int buffer = -1;
  Index offset = 0;  ///< In bytes
  QuantParams quant;
  Shape shape;
  Shape strides = strides_of(shape);  ///< In elements

  Index size() const { return element_count(shape); }
  bool is_dense() const;

  /// Reshapes the view without a copy. Returns nothing if no strides can express that.
  std::optional<BufferView> as(const Shape& other) const;

  /// The axes from the largest stride to the smallest. Returns nothing if the view has gaps or
  /// repeats.
  std::optional<Ints> memory_order() const;

  /// The same view, moved forward by that many elements.
  BufferView from(Index element) const;

  BufferRef operand(std::string name, Access access = Access::any) const;
};

/// How the device stores an element type. It has only signed integers, so an unsigned type gets a
/// zero point, and wide types are narrowed. Throws for a type that it cannot store.
QuantParams storage_of(DType dtype);

/// `quant` as the members of `sk_coding`.
Argument argument(std::string name, const QuantParams& quant);

/// Four nested loops over several operands.
struct Loops {
  Ints sizes;
  std::vector<Ints> strides;  ///< One list for each operand
  Ints starts;                ///< One for each operand
};

/// Covers `shape` with loops, merging adjacent axes where all strides allow. If more than four axes
/// remain, it returns one set of loops for each position of the outer ones.
std::vector<Loops> loops_over(const Shape& shape, const std::vector<Shape>& strides);

}  // namespace skerry::cortex_m
