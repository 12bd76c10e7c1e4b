#pragma once

// A decoder gets its cache of keys and values as an input, and gives it back with a row more in
// each matrix. As dense tensors, each token would copy the whole cache. So once a cache has been
// fed back, it moves to memory with spare rows after each matrix, and later outputs are longer
// views of that same memory.
//
// The trap is that the caller may still hold a shorter view, and may feed one past twice, as a beam
// search does. So rows are only ever appended, and only the first run that continues from the last
// row may do so. Any other gets new memory.

#include "core/base/shape.h"
#include "skerry/tensor.h"

namespace skerry {

/// Whether the tensor is a cache that a run has given, dense or not.
bool is_cache(const Tensor& tensor);

/// The same elements, marked as such a cache. `tensor` is dense.
Tensor as_cache(const Tensor& tensor);

/// Memory for `past` with more rows, which gives it that shape. If the result starts where `past`
/// does, it has the past's rows already. Otherwise it is not initialised.
Tensor continued(const Tensor& past, Shape shape);

/// What keeps the same memory alive, without making a cache of every tensor that has it.
std::shared_ptr<const void> plain_owner(std::shared_ptr<const void> owner);

/// The shape of the dense tensor whose first rows `tensor` is.
Shape stored_shape(const Tensor& tensor);

/// `tensor` itself, or a copy if it has spare rows.
inline Tensor dense(const Tensor& tensor) {
  return tensor.capacity() > 0 ? tensor.clone() : tensor;
}

}  // namespace skerry
