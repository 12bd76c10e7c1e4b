#include "core/graph/cache_memory.h"

#include <atomic>

namespace skerry {
namespace {

/// The deleter of a cache's owner, which is how a tensor is known to be one.
struct CacheMemory {
  void operator()(const void* /*start*/) { memory = {}; }

  std::shared_ptr<const void> memory;
  Index capacity = 0;  // Rows of each matrix; 0 if the cache is dense and its caller's own
  Index rows = 0;      // Of the longest view so far
};

CacheMemory* memory_of(const Tensor& tensor) {
  return std::get_deleter<CacheMemory>(tensor.owner());
}

Tensor first_rows(const Tensor& stored, Shape shape, Index capacity) {
  CacheMemory memory = {stored.owner(), capacity, capacity > 0 ? shape.end()[-2] : 0};
  return Tensor::view(stored.dtype(), std::move(shape), stored.bytes(),
                      {stored.bytes(), std::move(memory)});
}

}  // namespace

std::int64_t Tensor::capacity() const {
  const CacheMemory* memory = memory_of(*this);
  return memory != nullptr ? memory->capacity : 0;
}

bool is_cache(const Tensor& tensor) { return memory_of(tensor) != nullptr; }

Tensor as_cache(const Tensor& tensor) { return first_rows(tensor, tensor.shape(), 0); }

Tensor continued(const Tensor& past, Shape shape) {
  CacheMemory* memory = memory_of(past);
  if (memory == nullptr || element_count(shape) == 0) return as_cache({past.dtype(), shape});
  const Index rows = shape.end()[-2];
  Index last = past.shape().end()[-2];
  if (rows <= memory->capacity && std::atomic_ref(memory->rows).compare_exchange_strong(last, rows))
    return Tensor::view(past.dtype(), std::move(shape), past.bytes(), past.owner());

  Shape stored = shape;
  stored.end()[-2] = rows + std::max<Index>(rows / 4, 64);
  return first_rows({past.dtype(), stored}, std::move(shape), stored.end()[-2]);
}

Shape stored_shape(const Tensor& tensor) {
  Shape shape = tensor.shape();
  if (const Index capacity = tensor.capacity()) shape.end()[-2] = capacity;
  return shape;
}

}  // namespace skerry
