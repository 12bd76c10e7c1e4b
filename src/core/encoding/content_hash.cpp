#include "core/encoding/content_hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "core/base/error.h"
#include "core/platform/files/blob.h"

namespace skerry {

struct ContentHash::State : XXH3_state_t {};

ContentHash::ContentHash() : state_(std::make_shared<State>()) { XXH3_128bits_reset(state_.get()); }

void ContentHash::add(std::string_view bytes) {
  XXH3_128bits_update(state_.get(), bytes.data(), bytes.size());
}

std::string ContentHash::text() const {
  const XXH128_hash_t sum = XXH3_128bits_digest(state_.get());
  return format("{:016x}{:016x}", sum.high64, sum.low64);
}

std::string hash_of(const std::filesystem::path& file) {
  ContentHash hash;
  Blob::map(file).for_each_chunk([&](std::string_view chunk) { hash.add(chunk); });
  return hash.text();
}

}  // namespace skerry
