#pragma once

// Keeps compiled kernels and the self-test's passes for later processes. Its folder is
// SKERRY_GPU_CACHE, or else skerry/gpu in the user's cache folder. Without one that can be written,
// only time is lost, so nothing here throws.

#include <filesystem>
#include <string>
#include <string_view>

namespace skerry::gpu {

/// What was kept under `key`. Empty if that is missing or damaged.
std::string read_cached(std::string_view key);

/// The entries that were used longest ago make room, so that the folder stays near 256 MB.
void keep_cached(std::string_view key, std::string_view contents);

/// Deletes the entries that were used longest ago, until the rest hold at most `most_bytes`.
void trim_cache(std::uintmax_t most_bytes);

/// The name of the file for `key`.
std::string entry_name(std::string_view key);

}  // namespace skerry::gpu
