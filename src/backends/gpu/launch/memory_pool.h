#pragma once

#include <map>
#include <mutex>

#include "backends/gpu/driver/driver.h"
#include "core/backend/backend.h"

namespace skerry::gpu {

/// Hands out the memory of one place. A driver's allocations are slow, and Vulkan may allow only
/// 4,096 of them. So small buffers are cut from slabs and used again; a large one goes straight
/// back to the driver. Several threads may use the pool at once, and it must outlive its buffers.
class MemoryPool {
 public:
  MemoryPool(Driver& driver, Memory::Place place) : driver_(driver), place_(place) {}

  /// The buffer's handle is its address.
  Staging allocate(Index bytes);

 private:
  struct Piece {
    Address address;
    std::byte* mapped;
  };

  Piece take(Index bytes);

  Driver& driver_;
  Memory::Place place_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Memory>> slabs_;
  Index slab_left_ = 0;                       // The bytes of the last slab that were never used
  std::map<Index, std::vector<Piece>> idle_;  // By their size
};

}  // namespace skerry::gpu
