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
  constexpr std::size_t step = std::size_t{1} << 20;
  const Blob blob = Blob::map(file);
  ContentHash hash;
  for (std::size_t at = 0; at < blob.size(); at += step) {
    const ByteSpan part = blob.bytes().subspan(at, std::min(step, blob.size() - at));
    hash.add(as_text(part));
    blob.done_with(part);
  }
  return hash.text();
}

}  // namespace skerry
