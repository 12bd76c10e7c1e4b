#pragma once

// Helpers for eager operators, which work on whole tensors of any type.

#include "core/ops/operator.h"

namespace skerry::ops {

/// `tensor`, which must be neither a sequence nor an empty optional. `what` names it.
const Tensor& plain_tensor(const Tensor& tensor, std::string_view what);

/// The tensors of input `i`, which must be a sequence.
std::span<const Tensor> items_of(const Evaluation& io, int i);

/// The only element of `tensor`, which must be an integer.
Index sole_integer(const Tensor& tensor, std::string_view what);

/// The bytes that a tensor keeps alive, with its text or its items.
std::size_t footprint(const Tensor& tensor);

/// A sequence of `items`. Throws unless they are tensors of one type, together within the limit.
Tensor make_sequence(Tensors items);

/// A copy of `count` positions along `axis`, from `first` on.
Tensor part_of(const Tensor& whole, int axis, Index first, Index count);

/// A copy of one position along `axis`, without that axis.
Tensor layer_of(const Tensor& whole, int axis, Index position);

/// Joins one or more tensors of one type along `axis`. Throws if their other sizes differ.
Tensor joined(std::span<const Tensor> parts, int axis);

/// Collects tensors of one type and shape, and holds them to the limit on a tensor's size.
class TensorStack {
 public:
  void push(const Tensor& layer);
  Index count() const { return count_; }

  /// The layers, of which there must be one, along a new axis.
  Tensor finish(Index axis = 0, bool reversed = false) const;

 private:
  Tensor first_;
  Index count_ = 0;
  std::size_t footprint_ = 0;
  std::vector<std::byte> bytes_;
  Tensors texts_;  // What the strings in `bytes_` point into
};

/// Collects the strings of a tensor, and holds them to the limit on a tensor's size.
class StringCollector {
 public:
  explicit StringCollector(Shape shape);
  void push(std::string text);
  Tensor finish() { return Tensor::of_strings(shape_, std::move(texts_)); }

 private:
  Shape shape_;
  std::size_t footprint_;
  Strings texts_;
};

// A sequence never changes, but a loop that builds one must not copy it on every trip. So the
// result of an edit at either end shares its items with the source, and takes constant time on
// average. An edit elsewhere copies the list, though not the tensors' elements.

/// Throws unless `item` is a tensor of the others' type, and all together stay within the limit.
Tensor with_item(const Tensor& sequence, Index position, const Tensor& item);

Tensor without_item(const Tensor& sequence, Index position);

}  // namespace skerry::ops
