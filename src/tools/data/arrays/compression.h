#pragma once

#include <string>
#include <vector>

#include "core/platform/files/blob.h"

namespace skerry {

/// The most that one gzip file or one member of a zip archive may expand to.
inline constexpr std::size_t max_expanded_bytes = std::size_t{64} << 30;

/// What surrounds a deflate stream: gzip's header and checksum, or nothing, as in a zip archive.
enum class Framing { gzip, none };

bool is_gzip(ByteSpan bytes);

/// The first `count` bytes that `packed` expands to, or all if it has fewer.
std::string expand_start(const Blob& packed, Framing framing, std::size_t count);

/// Expands `packed`, which must give exactly `size` bytes.
Blob expand(const Blob& packed, Framing framing, std::size_t size);

/// A file in a zip archive.
struct ZipMember {
  std::string name;
  std::size_t size = 0;
  std::uint32_t checksum = 0;
  bool deflated = false;
  Blob packed;

  /// The contents, checked against the checksum.
  Blob unpack() const;
};

bool is_zip(ByteSpan bytes);

/// The files in an archive, without its folders. Nothing is unpacked yet.
std::vector<ZipMember> list_zip(const Blob& archive);

}  // namespace skerry
