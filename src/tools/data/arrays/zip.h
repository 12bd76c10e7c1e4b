#pragma once

#include <string>
#include <vector>

#include "core/platform/files/blob.h"

namespace skerry {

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
