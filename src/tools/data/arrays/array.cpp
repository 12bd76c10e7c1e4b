#include "tools/data/arrays/array.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/base/dtype.h"
#include "core/base/interrupt.h"
#include "core/platform/characters.h"

namespace skerry {
namespace {

static_assert(std::endian::native == std::endian::little);

/// In column-major order each sample is spread over the whole file. So the file is converted to
/// row-major order once, a block of rows at a time.
Blob to_row_major(const Blob& elements, const Shape& shape, Index item_size) {
  constexpr Index block_bytes = 4 << 20;
  const Index rows = shape[0];
  const Index row_bytes = static_cast<Index>(elements.size()) / rows;
  const Index block_rows = std::clamp<Index>(block_bytes / row_bytes, 1, rows);
  const Shape reversed(shape.rbegin(), shape.rend() - 1);
  const Shape strides = strides_of(shape);

  BlobWriter writer(elements.size());
  Tensor block(DType::u8, {block_rows, row_bytes});
  for (Index first = 0; first < rows; first += block_rows) {
    check_interrupt();
    const Index count = std::min(block_rows, rows - first);
    Shape index(reversed.size());
    Index source = first;
    do {
      Index target = 0;
      for (std::size_t i = 0; i < index.size(); ++i) target += index[i] * strides[index.size() - i];
      const ByteSpan run = elements.bytes().subspan(source * item_size, count * item_size);
      for (Index row = 0; row < count; ++row) {
        std::memcpy(block.bytes() + row * row_bytes + target * item_size, &run[row * item_size],
                    item_size);
      }
      elements.done_with(run);
      source += rows;
    } while (advance(std::span(index), std::span(reversed)));
    writer.write({block.bytes(), static_cast<std::size_t>(count * row_bytes)});
  }
  elements.done_with_all();
  return writer.finish();
}

std::string decode_string(ByteSpan item, const ArrayHeader& header) {
  std::string text;
  if (header.text == ArrayHeader::Text::bytes) {
    text = as_text(item);
  } else {
    for (std::size_t i = 0; i < item.size(); i += 4) {
      append_utf8(text, read_unsigned(item.subspan(i, 4), header.big_endian));
    }
  }
  text.erase(text.find_last_not_of('\0') + 1);
  return text;
}

}  // namespace

Array::Array(ArrayHeader header, const Blob& file) : header_(std::move(header)) {
  const std::size_t size = header_.file_size();
  require(file.size() >= size, "it is cut off: {} {} takes {} bytes, but it has {}; copy it again",
          dtype(), shape(), size, file.size());
  require(file.size() == size,
          "it has {} bytes, but {} {} takes only {}: it is damaged, or several arrays were saved "
          "into it; save one array a file",
          file.size(), dtype(), shape(), size);
  elements_ = file.slice(file.bytes().subspan(header_.offset));
  if (header_.column_major && shape().size() > 1 && elements_.size() > 0) {
    elements_ = to_row_major(elements_, shape(), static_cast<Index>(header_.item_size));
  }
}

Array::Array(const Tensor& tensor)
    : header_{tensor.dtype(), tensor.shape(), size_of(tensor.dtype())},
      elements_({tensor.bytes(), tensor.byte_size()}, std::make_shared<Tensor>(tensor)) {}

Tensor Array::read(Index first, Shape shape) const {
  const std::size_t item_size = header_.item_size;
  const Index count = element_count(shape);
  require(first >= 0 && (first + count) * item_size <= elements_.size(),
          "it changed while it was being read");
  const ByteSpan part = elements_.bytes().subspan(first * item_size, count * item_size);

  if (header_.text != ArrayHeader::Text::none) {
    std::vector<std::string> strings(count);
    for (Index i = 0; i < count; ++i) {
      strings[i] = decode_string(part.subspan(i * item_size, item_size), header_);
    }
    elements_.done_with(part);
    return Tensor::of_strings(std::move(shape), std::move(strings));
  }
  Tensor tensor(dtype(), std::move(shape));
  elements_.copy(part, tensor.bytes());
  const std::span bytes(tensor.bytes(), tensor.byte_size());
  if (dtype() == DType::boolean) {
    for (std::byte& b : bytes) b = static_cast<std::byte>(b != std::byte{0});
  } else if (header_.big_endian && item_size > 1) {
    for (Index i = 0; i < count; ++i) std::ranges::reverse(bytes.subspan(i * item_size, item_size));
  }
  return tensor;
}

}  // namespace skerry
