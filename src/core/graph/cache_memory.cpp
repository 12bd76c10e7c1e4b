#include "core/graph/cache_memory.h"

#include <atomic>

namespace skerry {

/// The deleter of a cache's owner, which is how a tensor is known to be one.
struct CacheMemory {
  void operator()(const void* /*start*/) { memory = {}; }

  /// `Tensor::view` would give an ordinary tensor.
  static Tensor view(const Tensor& stored, Shape shape, std::shared_ptr<const void> owner) {
    Tensor tensor = Tensor::view(stored.dtype(), std::move(shape), stored.bytes());
    tensor.owner_ = std::move(owner);
    return tensor;
  }

  std::shared_ptr<const void> memory;
  Index capacity = 0;  // Rows of each matrix; 0 if the cache is dense and its caller's own
  Index rows = 0;      // Of the longest view so far
};

namespace {

CacheMemory* memory_of(const Tensor& tensor) {
  return std::get_deleter<CacheMemory>(tensor.owner());
}

Tensor first_rows(const Tensor& stored, Shape shape, Index capacity) {
  CacheMemory memory = {stored.owner(), capacity, capacity > 0 ? shape.end()[-2] : 0};
  return CacheMemory::view(stored, std::move(shape), {stored.bytes(), std::move(memory)});
}

}  // namespace

std::shared_ptr<const void> plain_owner(std::shared_ptr<const void> owner) {
  if (const CacheMemory* cache = std::get_deleter<CacheMemory>(owner)) return cache->memory;
  return owner;
}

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
    return CacheMemory::view(past, std::move(shape), past.owner());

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
