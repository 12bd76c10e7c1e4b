#include "tools/data/arrays/array.h"

namespace skerry {
namespace {

DType type_of(std::byte code) {
  switch (std::to_integer<int>(code)) {
    case 0x08: return DType::u8;
    case 0x09: return DType::i8;
    case 0x0b: return DType::i16;
    case 0x0c: return DType::i32;
    case 0x0d: return DType::f32;
    case 0x0e: return DType::f64;
    default: return DType::undefined;
  }
}

}  // namespace

bool is_idx(ByteSpan bytes) {
  if (bytes.size() < 4) return false;
  const int rank = std::to_integer<int>(bytes[3]);
  return read_unsigned(bytes.first(2), true) == 0 && type_of(bytes[2]) != DType::undefined &&
         rank > 0 && rank <= max_rank;
}

ArrayHeader parse_idx_header(ByteSpan bytes) {
  require(is_idx(bytes), "it is not an IDX file");
  ArrayHeader header{.dtype = type_of(bytes[2]), .big_endian = true};
  header.item_size = size_of(header.dtype);
  header.offset = 4 + 4 * std::to_integer<std::size_t>(bytes[3]);
  require(bytes.size() >= header.offset, "it is cut off in its header; copy it again");
  for (std::size_t at = 4; at < header.offset; at += 4) {
    header.shape.push_back(read_unsigned(bytes.subspan(at, 4), true));
  }
  element_count(header.shape);
  return header;
}

}  // namespace skerry
