#include <algorithm>
#include <array>
#include <bit>

#include "data/image.h"

namespace skerry {
namespace {

enum Compression : std::uint32_t { plain, runs_of_8_bits, runs_of_4_bits, bit_fields };

constexpr std::size_t file_header_size = 14;

void expect_sound(bool condition) { require(condition, "the BMP image is damaged; copy it again"); }

class Bitmap {
 public:
  explicit Bitmap(ByteSpan bytes) : bytes_(bytes), start_(number(10, 4)) {
    const std::size_t header_size = number(14, 4);
    const bool from_os2 = header_size == 12;
    expect_sound(from_os2 || header_size >= 40);
    width_ = from_os2 ? number(18, 2) : static_cast<std::int32_t>(number(18, 4));
    height_ = from_os2 ? number(20, 2) : Index{static_cast<std::int32_t>(number(22, 4))};
    top_down_ = height_ < 0;
    height_ = std::abs(height_);
    bits_ = static_cast<int>(number(from_os2 ? 24 : 28, 2));
    compression_ = from_os2 ? plain : number(30, 4);
    const bool supported =
        compression_ == plain ? bits_ == 24 || (std::has_single_bit(0U + bits_) && bits_ <= 32)
        : compression_ == runs_of_8_bits ? bits_ == 8
        : compression_ == runs_of_4_bits
            ? bits_ == 4
            : compression_ == bit_fields && (bits_ == 16 || bits_ == 24 || bits_ == 32);
    require(supported,
            "a BMP image of {} bits with compression {} is not supported; save it as PNG", bits_,
            compression_);

    if (bits_ <= 8) {
      const std::size_t used = from_os2 ? 0 : number(46, 4);
      const std::size_t colors = used == 0 || used > 1U << bits_ ? 1U << bits_ : used;
      entry_size_ = from_os2 ? 3 : 4;
      palette_ = part(file_header_size + header_size, colors * entry_size_);
      // Some programs leave the palette out of the offset.
      if (start_ == file_header_size + header_size) start_ += palette_.size();
    } else if (compression_ == bit_fields) {
      masks_ = {number(54, 4), number(58, 4), number(62, 4)};
      expect_sound(std::ranges::count(masks_, 0U) == 0);
    } else if (bits_ == 16) {
      masks_ = {0x7c00, 0x3e0, 0x1f};
    }
    expect_sound(start_ >= file_header_size + header_size);
  }

  Image decode() {
    image_ = Image::make(height_, width_, 3);
    compression_ == runs_of_8_bits || compression_ == runs_of_4_bits ? read_runs() : read_rows();
    return image_;
  }

 private:
  ByteSpan part(std::size_t at, std::size_t size) const {
    require(at + size <= bytes_.size(), "the BMP image is cut off; copy it again");
    return bytes_.subspan(at, size);
  }

  std::uint32_t number(std::size_t at, std::size_t size) const {
    return read_unsigned(part(at, size), false);
  }

  std::uint32_t value_in(ByteSpan row, Index x) const {
    if (bits_ >= 8) return read_unsigned(row.subspan(x * bits_ / 8, bits_ / 8), false);
    const auto byte = std::to_integer<std::uint32_t>(row[x * bits_ / 8]);
    return byte >> (8 - bits_ - x * bits_ % 8) & ((1U << bits_) - 1);
  }

  void put(Index y, Index x, std::uint32_t value) {
    if (bits_ <= 8) {
      expect_sound(value * entry_size_ < palette_.size());
      value = read_unsigned(palette_.subspan(value * entry_size_, 3), false);
    }
    std::uint8_t* out = image_.row(top_down_ ? y : height_ - 1 - y) + x * 3;
    for (const std::uint32_t mask : masks_) {
      const int shift = std::countr_zero(mask);
      const std::uint64_t field = (value & mask) >> shift;
      *out++ = mask >> shift == 255 ? field : field * 255 / (mask >> shift);
    }
  }

  void read_rows() {
    const Index stride = round_up(width_ * bits_, 32) / 8;
    for (Index y = 0; y < height_; ++y) {
      const ByteSpan row = part(start_ + y * stride, divide_up(width_ * bits_, 8));
      for (Index x = 0; x < width_; ++x) put(y, x, value_in(row, x));
    }
  }

  /// Pixels that the runs skip have the palette's first colour.
  void read_runs() {
    enum Escape { end_of_row, end_of_image, jump };
    Index y = 0;
    Index x = 0;
    const auto skip_to = [&](Index next_y, Index next_x) {
      const Index end = std::min(next_y * width_ + std::min(next_x, width_), height_ * width_);
      for (Index i = y * width_ + std::min(x, width_); i < end; ++i) put(i / width_, i % width_, 0);
      y = next_y;
      x = next_x;
    };
    for (std::size_t at = start_; y < height_ && (y < height_ - 1 || x < width_);) {
      const Index repeats = number(at, 1);
      const Index code = number(at + 1, 1);
      at += 2;
      if (repeats > 0 || code > jump) {
        const Index count = repeats > 0 ? repeats : code;
        const ByteSpan run = repeats > 0 ? part(at - 1, 1) : part(at, divide_up(count * bits_, 8));
        for (Index i = 0; i < count && x < width_; ++i) {
          put(y, x++, value_in(run, repeats > 0 ? i % (8 / bits_) : i));
        }
        if (repeats == 0) at += round_up(std::ssize(run), 2);
      } else if (code == jump) {
        skip_to(y + number(at + 1, 1), x + number(at, 1));
        at += 2;
      } else {
        skip_to(code == end_of_row ? y + 1 : height_, 0);
      }
    }
  }

  ByteSpan bytes_;
  std::size_t start_;
  Index width_ = 0;
  Index height_ = 0;
  bool top_down_ = false;
  int bits_ = 0;
  std::uint32_t compression_ = plain;
  ByteSpan palette_;
  std::size_t entry_size_ = 0;
  std::array<std::uint32_t, 3> masks_ = {0xff0000, 0xff00, 0xff};
  Image image_;
};

}  // namespace

Image decode_bmp(ByteSpan bytes) { return Bitmap(bytes).decode(); }

}  // namespace skerry
