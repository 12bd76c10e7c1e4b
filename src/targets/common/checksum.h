#pragma once

#include <zlib.h>

#include <cstdint>
#include <string_view>

namespace skerry {

/// Returns zlib's CRC-32 of `bytes`. Pass an earlier result as `so_far` to continue it.
inline std::uint32_t crc_of(std::string_view bytes, std::uint32_t so_far = 0) {
  if (bytes.empty()) return so_far;  // zlib takes a null pointer as a request to start over
  return crc32_z(so_far, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

}  // namespace skerry
