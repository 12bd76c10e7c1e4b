#pragma once

#include "core/platform/files/blob.h"

namespace skerry {

/// An owner that keeps `part` of the file valid, and drops its pages when the last copy is gone.
std::shared_ptr<const void> lease(const Blob& file, ByteSpan part);

/// Copies bytes that `owner` keeps valid. If that is a lease, they do not become resident.
void copy_leased(ByteSpan bytes, const std::shared_ptr<const void>& owner, std::byte* out);

}  // namespace skerry
