#include <png.h>

#include <algorithm>

#include "tools/data/images/image.h"

namespace skerry {
namespace {

struct PngDecoder {
  ByteSpan rest;
  bool keeps_numbers = false;  ///< Indices and values of under 8 bits stay as they are
  png_structp png = nullptr;
  png_infop info = nullptr;
  Image image;
  std::string cause;
  bool cut_off = false;
  bool has_palette = false;

  ~PngDecoder() { png_destroy_read_struct(&png, &info, nullptr); }
};

[[noreturn]] void stop(png_structp png, const char* message) {
  static_cast<PngDecoder*>(png_get_error_ptr(png))->cause = message;
  png_longjmp(png, 1);
}

void read_bytes(png_structp png, png_bytep out, std::size_t count) {
  auto& decoder = *static_cast<PngDecoder*>(png_get_io_ptr(png));
  decoder.cut_off = count > decoder.rest.size();
  if (decoder.cut_off) png_error(png, "cut off");
  std::copy_n(decoder.rest.data(), count, reinterpret_cast<std::byte*>(out));
  decoder.rest = decoder.rest.subspan(count);
}

/// libpng jumps out of this on an error, so nothing with a destructor may live across its calls.
bool run(PngDecoder& decoder) {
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
  decoder.has_palette =
      decoder.keeps_numbers && png_get_color_type(png, info) == PNG_COLOR_TYPE_PALETTE;
  const int samples = color && !decoder.has_palette ? 3 : 1;
  decoder.image = Image::make(png_get_image_height(png, info), png_get_image_width(png, info),
                              samples * (png_get_bit_depth(png, info) == 16 ? 2 : 1));
  decoder.keeps_numbers ? png_set_packing(png) : png_set_expand(png);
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

/// Upright. A sample of 16 bits takes two channels, its high byte first.
Image read_bytes_of_pixels(PngDecoder& decoder) {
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

Image high_bytes(const Image& wide) {
  Image image = Image::make(wide.height(), wide.width(), wide.channels() / 2);
  image.orientation = wide.orientation;
  const std::uint8_t* in = wide.row(0);
  int highest = 0;
  for (std::uint8_t& out : image.pixels.values<std::uint8_t>()) {
    out = in[0];
    highest = std::max(highest, in[0] << 8 | in[1]);
    in += 2;
  }
  // Sensors of 8 to 12 bits are often stored so, and would come out all but black.
  require(highest == 0 || highest >= 1 << 12,
          "the PNG image has 16 bits, but its values reach only {}, so its range is not known; "
          "save it with 8 bits, or as a .npy array of the values that the model takes",
          highest);
  return image;
}

}  // namespace

Image decode_png(ByteSpan bytes) {
  PngDecoder decoder{bytes};
  const Image image = read_bytes_of_pixels(decoder);
  return image.channels() % 2 == 0 ? high_bytes(image) : image;
}

Mask decode_png_mask(ByteSpan bytes) {
  PngDecoder decoder{bytes, true};
  Image image = read_bytes_of_pixels(decoder);
  return {std::move(image), decoder.has_palette};
}

}  // namespace skerry
