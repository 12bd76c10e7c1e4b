// Only this file holds stb_image, and only its BMP decoder.
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_ONLY_BMP
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#include <stb/stb_image.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "tools/data/images/image.h"

namespace skerry {
namespace {

/// stb_image reads zeros past the end of its input without a word, so this notes when it does.
struct Input {
  ByteSpan rest;
  bool is_exhausted = false;

  ByteSpan take(int size) {
    const ByteSpan part = rest.first(std::min<std::size_t>(size, rest.size()));
    rest = rest.subspan(part.size());
    return part;
  }
};

constexpr stbi_io_callbacks callbacks = {
    .read =
        [](void* user, char* out, int size) {
          Input& input = *static_cast<Input*>(user);
          const ByteSpan part = input.take(size);
          input.is_exhausted |= part.empty();
          std::ranges::copy(as_text(part), out);
          return static_cast<int>(part.size());
        },
    .skip = [](void* user, int size) { static_cast<Input*>(user)->take(size); },
    .eof = [](void* user) { return static_cast<Input*>(user)->rest.empty() ? 1 : 0; }};

void check(bool is_whole, bool is_decoded) {
  require(is_whole, "the BMP image is cut off; copy it again");
  require(is_decoded, "the BMP image is compressed, damaged or of a rare kind; save it as PNG");
}

}  // namespace

Image decode_bmp(ByteSpan bytes) {
  int width = 0;
  int height = 0;
  Input input = {bytes};
  // It reads too few colours from the palette of OS/2's header, which has 12 bytes.
  const bool is_known =
      stbi_info_from_callbacks(&callbacks, &input, &width, &height, nullptr) != 0 &&
      bytes.size() > 14 && bytes[14] != std::byte{12};
  // A pixel takes at least a bit, so a few bytes cannot ask for a huge image.
  const Index rows = std::abs(Index{height});
  check(!input.is_exhausted && rows * width / 8 <= std::ssize(bytes), is_known);
  Image image = Image::make(rows, width, 3);

  input = {bytes};
  const std::unique_ptr<stbi_uc, void (*)(void*)> pixels(
      stbi_load_from_callbacks(&callbacks, &input, &width, &height, nullptr, 3), stbi_image_free);
  check(!input.is_exhausted, pixels != nullptr);
  std::memcpy(image.row(0), pixels.get(), image.pixels.byte_size());
  return image;
}

}  // namespace skerry
