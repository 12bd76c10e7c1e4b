#pragma once

#include <cstddef>
#include <memory>

namespace skerry {

/// A cache line, and the widest vector.
inline constexpr std::size_t memory_alignment = 64;

/// Aligned bytes, not initialised. Throws `Error` if the machine cannot hold them.
std::shared_ptr<std::byte> allocate(std::size_t bytes);

/// Throws if a tensor of that size is over the limit: 2 GiB, or `SKERRY_MAX_TENSOR_MB`.
void check_tensor_size(std::size_t bytes);

/// The most memory that this process has had resident.
std::size_t peak_memory_bytes();

}  // namespace skerry
