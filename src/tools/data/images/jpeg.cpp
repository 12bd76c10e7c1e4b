#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstdio>

// jpeglib.h needs <cstdio> before it, and jerror.h needs jpeglib.h.
#include <jpeglib.h>

#include <jerror.h>

#include "tools/data/images/image.h"

namespace skerry {
namespace {

using namespace std::string_view_literals;

/// Encoders write about ten. Each costs a pass over the image, however short it is.
constexpr int max_scans = 100;
/// Cameras leave a few bytes after a scan. Many mean that the decoder lost its place.
constexpr int max_stray_bytes = 64;

struct JpegDecoder {
  ByteSpan bytes;
  jpeg_decompress_struct info{};
  jpeg_error_mgr errors{};
  jpeg_progress_mgr progress{};
  std::jmp_buf on_error{};
  Image image;
  int orientation = 0;

  ~JpegDecoder() { jpeg_destroy_decompress(&info); }
};

JpegDecoder& decoder_of(j_common_ptr info) { return *static_cast<JpegDecoder*>(info->client_data); }

[[noreturn]] void stop(j_common_ptr info) { std::longjmp(decoder_of(info).on_error, 1); }

bool stray_bytes_are_harmless(const JpegDecoder& decoder) {
  const int count = decoder.errors.msg_parm.i[0];
  if (decoder.info.input_scan_number == 0 || count <= max_stray_bytes) return true;
  const auto* end = reinterpret_cast<const std::byte*>(decoder.info.src->next_input_byte);
  return end - decoder.bytes.data() >= max_stray_bytes &&
         std::count(end - max_stray_bytes, end, std::byte{0}) == max_stray_bytes;
}

/// After most warnings libjpeg would go on, and make up the pixels that it lacks.
void on_message(j_common_ptr info, int level) {
  const int code = info->err->msg_code;
  const bool harmless =
      level >= 0 || code == JWRN_JFIF_MAJOR || code == JWRN_ADOBE_XFORM ||
      code == JWRN_NOT_SEQUENTIAL ||
      (code == JWRN_EXTRANEOUS_DATA && stray_bytes_are_harmless(decoder_of(info)));
  if (!harmless) stop(info);
}

int orientation_of(const jpeg_decompress_struct& info) {
  int from_xmp = 0;
  for (const auto* marker = info.marker_list; marker; marker = marker->next) {
    const ByteSpan bytes = std::as_bytes(std::span(marker->data, marker->data_length));
    if (as_text(bytes).starts_with("Exif\0\0"sv)) {
      if (const int orientation = exif_orientation(bytes.subspan(6))) return orientation;
    } else if (from_xmp == 0) {
      from_xmp = xmp_orientation(as_text(bytes));
    }
  }
  return from_xmp;
}

[[noreturn]] void explain_failure(JpegDecoder& decoder) {
  require(decoder.errors.msg_code != JWRN_JPEG_EOF, "the JPEG image is cut off; copy it again");
  require(decoder.info.input_scan_number <= max_scans,
          "the JPEG image has over {} scans, which is the limit; save it again", max_scans);
  std::array<char, JMSG_LENGTH_MAX> cause{};
  decoder.errors.format_message(reinterpret_cast<j_common_ptr>(&decoder.info), cause.data());
  fail("the JPEG image is damaged or of a rare kind ({}); copy or save it again", cause.data());
}

/// libjpeg jumps out of this on an error, so nothing with a destructor may live across its calls.
void run(JpegDecoder& decoder, bool header_only) {
  jpeg_decompress_struct& info = decoder.info;
  info.err = jpeg_std_error(&decoder.errors);
  info.client_data = &decoder;
  decoder.errors.error_exit = stop;
  decoder.errors.emit_message = on_message;
  if (setjmp(decoder.on_error) != 0) explain_failure(decoder);

  jpeg_create_decompress(&info);
  decoder.progress.progress_monitor = [](j_common_ptr common) {
    if (decoder_of(common).info.input_scan_number > max_scans) stop(common);
  };
  info.progress = &decoder.progress;
  jpeg_mem_src(&info, reinterpret_cast<const unsigned char*>(decoder.bytes.data()),
               decoder.bytes.size());
  jpeg_save_markers(&info, JPEG_APP0 + 1, 0xffff);
  jpeg_read_header(&info, TRUE);
  require(info.out_color_space != JCS_UNKNOWN, "the JPEG image has {} channels; save it as RGB",
          info.num_components);
  decoder.orientation = orientation_of(info);
  if (header_only) return;
  decoder.image = Image::make(info.image_height, info.image_width, info.num_components);
  jpeg_start_decompress(&info);
  while (info.output_scanline < info.output_height) {
    JSAMPROW row = decoder.image.row(info.output_scanline);
    jpeg_read_scanlines(&info, &row, 1);
  }
  jpeg_finish_decompress(&info);
}

/// As Pillow does it: inks are stored inverted, as Adobe's programs write them.
Image cmyk_to_rgb(const Image& cmyk) {
  Image rgb = Image::make(cmyk.height(), cmyk.width(), 3);
  const std::uint8_t* in = cmyk.row(0);
  std::uint8_t* out = rgb.row(0);
  for (Index i = cmyk.height() * cmyk.width(); i > 0; --i, in += 4) {
    for (int c = 0; c < 3; ++c) *out++ = in[3] - ((255 - in[c]) * in[3] + 127) / 255;
  }
  return rgb;
}

}  // namespace

ImageHeader read_jpeg_header(ByteSpan bytes) {
  JpegDecoder decoder{bytes};
  run(decoder, /*header_only=*/true);
  const int orientation =
      decoder.orientation >= 2 && decoder.orientation <= 8 ? decoder.orientation : 0;
  ImageSize size = {decoder.info.image_height, decoder.info.image_width};
  if (orientation >= 5) std::swap(size.height, size.width);
  return {size, orientation};
}

Image decode_jpeg(ByteSpan bytes) {
  JpegDecoder decoder{bytes};
  run(decoder, /*header_only=*/false);
  const Image& image = decoder.image;
  return upright(image.channels() == 4 ? cmyk_to_rgb(image) : image, decoder.orientation);
}

}  // namespace skerry
