#include <png.h>

#include <algorithm>

#include "data/image.h"
#include "data/orientation.h"

namespace skerry {
namespace {

struct Decoder {
  ByteSpan rest;
  png_structp png = nullptr;
  png_infop info = nullptr;
  Image image;
  std::string cause;
  bool cut_off = false;

  ~Decoder() { png_destroy_read_struct(&png, &info, nullptr); }
};

[[noreturn]] void stop(png_structp png, const char* message) {
  static_cast<Decoder*>(png_get_error_ptr(png))->cause = message;
  png_longjmp(png, 1);
}

void read_bytes(png_structp png, png_bytep out, std::size_t count) {
  auto& decoder = *static_cast<Decoder*>(png_get_io_ptr(png));
  decoder.cut_off = count > decoder.rest.size();
  if (decoder.cut_off) png_error(png, "cut off");
  std::copy_n(decoder.rest.data(), count, reinterpret_cast<std::byte*>(out));
  decoder.rest = decoder.rest.subspan(count);
}

/// libpng jumps out of this on an error, so nothing with a destructor may live across its calls.
bool run(Decoder& decoder) {
  png_structp png = decoder.png;
  png_infop info = decoder.info;
  if (setjmp(png_jmpbuf(png)) != 0) return false;

  png_set_read_fn(png, &decoder, read_bytes);
  png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
  // Text and colour profiles are of no use here, and may be compressed.
  constexpr int chunk_count = 4;
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER,
                              reinterpret_cast<png_const_bytep>("iCCP\0iTXt\0tEXt\0zTXt"),
                              chunk_count);
  png_read_info(png, info);
  const bool color = (png_get_color_type(png, info) & PNG_COLOR_MASK_COLOR) != 0;
  decoder.image =
      Image::make(png_get_image_height(png, info), png_get_image_width(png, info), color ? 3 : 1);
  png_set_expand(png);
  png_set_strip_16(png);
  png_set_strip_alpha(png);
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);
  for (int pass = 0; pass < passes; ++pass) {
    for (Index y = 0; y < decoder.image.height(); ++y) {
      png_read_row(png, decoder.image.row(y), nullptr);
    }
  }
  png_read_end(png, info);
  return true;
}

}  // namespace

Image decode_png(ByteSpan bytes) {
  Decoder decoder{bytes};
  decoder.png = png_create_read_struct(PNG_LIBPNG_VER_STRING, &decoder, stop,
                                       [](png_structp, const char*) {});
  decoder.info = png_create_info_struct(decoder.png);
  require(decoder.info != nullptr, "there is no memory to decode the PNG image");
  if (!run(decoder)) {
    require(!decoder.cut_off, "the PNG image is cut off; copy it again");
    fail("the PNG image is damaged ({}); copy it again", decoder.cause);
  }
  png_uint_32 size = 0;
  png_bytep exif = nullptr;
  png_get_eXIf_1(decoder.png, decoder.info, &size, &exif);
  return upright(decoder.image, exif_orientation(std::as_bytes(std::span(exif, size))));
}

}  // namespace skerry
