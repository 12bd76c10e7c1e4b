// An entry is the hash of its contents and then those, since a driver may crash on a damaged
// binary.

#include "backends/gpu/launch/disk_cache.h"

#include <algorithm>
#include <atomic>
#include <vector>

#include "core/base/error.h"
#include "core/encoding/content_hash.h"
#include "core/platform/files/atomic_file.h"
#include "core/platform/process/process.h"

namespace skerry::gpu {
namespace {

namespace fs = std::filesystem;

constexpr std::uintmax_t most_cached_bytes = 256'000'000;
constexpr std::size_t hash_digits = 32;

/// Empty if the user has no home.
fs::path cache_folder() {
  if (const std::string chosen = environment("SKERRY_GPU_CACHE"); !chosen.empty()) return chosen;
  const fs::path cache = environment("XDG_CACHE_HOME");
  const fs::path home = environment("HOME");
  if (cache.is_absolute()) return cache / "skerry/gpu";
  return home.is_absolute() ? home / ".cache/skerry/gpu" : "";
}

/// The user may have put other files into the folder.
bool is_entry(const std::string& name) {
  return name.size() == hash_digits && name.find_first_not_of("0123456789abcdef") == name.npos;
}

}  // namespace

std::string entry_name(std::string_view key) {
  ContentHash hash;
  hash.add(key);
  return hash.text();
}

std::string read_cached(std::string_view key) {
  const fs::path folder = cache_folder();
  const fs::path path = folder / entry_name(key);
  const File file = folder.empty() ? File() : File::open_to_read(path);
  if (!file) return "";
  const std::string entry = file.contents();
  std::string contents = entry.substr(std::min(entry.size(), hash_digits));
  if (!entry.starts_with(entry_name(contents))) return "";
  std::error_code ignored;
  last_write_time(path, fs::file_time_type::clock::now(), ignored);
  return contents;
}

void keep_cached(std::string_view key, std::string_view contents) {
  const fs::path folder = cache_folder();
  if (folder.empty()) return;
  try {
    write_file(folder / entry_name(key), entry_name(contents).append(contents));
  } catch (const Error&) {
    return;
  }
  // Listing the folder is slow, so a process does it at its first entry, and then seldom.
  static std::atomic<int> kept = 0;
  if (kept++ % 256 == 0) trim_cache(most_cached_bytes);
}

void trim_cache(std::uintmax_t most_bytes) {
  struct Entry {
    fs::file_time_type used;
    std::uintmax_t bytes;
    fs::path path;
  };
  std::vector<Entry> entries;
  std::error_code error;
  for (fs::directory_iterator file(cache_folder(), error); file != fs::directory_iterator();
       file.increment(error)) {
    const std::uintmax_t bytes = file->file_size(error);
    if (!error && is_entry(file->path().filename()))
      entries.push_back({file->last_write_time(error), bytes, file->path()});
  }
  std::ranges::sort(entries, std::greater(), &Entry::used);
  for (std::uintmax_t total = 0; const Entry& entry : entries) {
    total += entry.bytes;
    if (total > most_bytes) remove(entry.path, error);
  }
}

}  // namespace skerry::gpu
