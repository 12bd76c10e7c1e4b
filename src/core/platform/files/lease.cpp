#include "core/platform/files/lease.h"

namespace skerry {
namespace {

struct EndOfLease {
  void operator()(const void* /*start*/) const { part.evict(part.bytes()); }

  Blob part;
};

}  // namespace

std::shared_ptr<const void> lease(const Blob& file, ByteSpan part) {
  return {static_cast<const void*>(file.bytes().data()), EndOfLease{file.slice(part)}};
}

void copy_leased(ByteSpan bytes, const std::shared_ptr<const void>& owner, std::byte* out) {
  const auto* end = std::get_deleter<EndOfLease>(owner);
  (end != nullptr ? end->part : Blob()).copy(bytes, out);
}

}  // namespace skerry
