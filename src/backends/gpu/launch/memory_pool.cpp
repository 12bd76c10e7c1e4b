#include "backends/gpu/launch/memory_pool.h"

#include <bit>

#include "backends/gpu/driver/failures.h"

namespace skerry::gpu {
namespace {

constexpr Index least_piece_bytes = 256;
constexpr Index most_piece_bytes = Index{1} << 20;
constexpr Index slab_bytes = Index{8} << 20;

Handle as_handle(Address address) {
  return reinterpret_cast<Handle>(address);  // NOLINT(performance-no-int-to-ptr): never followed
}

}  // namespace

MemoryPool::Piece MemoryPool::take(Index bytes) {
  const std::scoped_lock lock(mutex_);
  if (std::vector<Piece>& idle = idle_[bytes]; !idle.empty()) {
    const Piece piece = idle.back();
    idle.pop_back();
    return piece;
  }
  if (slab_left_ < bytes) {
    slabs_.push_back(driver_.allocate(slab_bytes, place_));
    slab_left_ = slab_bytes;
  }
  slab_left_ -= bytes;
  const Memory& slab = *slabs_.back();
  return {slab.address + slab_left_, slab.mapped != nullptr ? slab.mapped + slab_left_ : nullptr};
}

Staging MemoryPool::allocate(Index bytes) {
  require_own_process();
  if (bytes > most_piece_bytes) {
    const std::shared_ptr<Memory> memory = driver_.allocate(bytes, place_);
    return {Buffer(memory, as_handle(memory->address)), memory->mapped};
  }
  // Sizes have three leading bits, so that at most a quarter is wasted and pieces still recur.
  const auto quarter = static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(bytes)) / 4);
  const Index size = round_up(std::max<Index>(bytes, 1), std::max(quarter, least_piece_bytes));
  const Piece piece = take(size);
  const auto give_back = [this, size, piece](Handle) {
    if (is_forked_child()) return;
    const std::scoped_lock lock(mutex_);
    idle_[size].push_back(piece);
  };
  return {Buffer(as_handle(piece.address), give_back), piece.mapped};
}

}  // namespace skerry::gpu
