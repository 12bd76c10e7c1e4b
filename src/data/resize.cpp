#include "data/resize.h"

#include <algorithm>
#include <cmath>

namespace skerry {
namespace {

/// Pillow's fixed point: 32 bits, less 8 for the pixel and 2 of headroom.
constexpr int fraction_bits = 22;
constexpr std::int32_t one_half = 1 << (fraction_bits - 1);

std::uint8_t to_pixel(std::int32_t sum) { return std::min(sum >> fraction_bits, 255); }

/// The source pixels, from `first` on, that make one pixel of the result.
struct Taps {
  Index first = 0;
  std::vector<std::int32_t> weights;

  Index end() const { return first + std::ssize(weights); }
};

/// A triangle that widens as the image shrinks, so that no detail aliases.
Taps taps_at(Index position, Index from, Index to) {
  if (position < 0 || position >= to) return {position < 0 ? 0 : from, {}};
  if (from == to) return {position, {1 << fraction_bits}};
  // Pillow holds the source's size as a float.
  const double scale = static_cast<double>(static_cast<float>(from)) / static_cast<double>(to);
  const double support = std::max(scale, 1.0);
  const double center = (static_cast<double>(position) + 0.5) * scale;
  const auto rounded = [](double x) { return static_cast<Index>(std::floor(x + 0.5)); };
  const Index first = std::clamp<Index>(rounded(center - support), 0, from);
  const Index end = std::min(rounded(center + support), from);
  const auto weight = [&, step = 1 / support](Index x) {
    return std::max(1 - std::abs((static_cast<double>(x) - center + 0.5) * step), 0.0);
  };
  double total = 0;
  for (Index x = first; x < end; ++x) total += weight(x);
  Taps taps{first};
  for (Index x = first; x < end && total > 0; ++x) {
    taps.weights.push_back(rounded(weight(x) / total * (1 << fraction_bits)));
  }
  return taps;
}

/// The taps of the middle `kept` pixels of an axis that goes `from` one size `to` another.
std::vector<Taps> axis_taps(Index from, Index to, Index kept) {
  // torchvision rounds half a margin to even, and half a padding down.
  const auto start =
      kept > to ? -((kept - to) / 2) : std::llrint(static_cast<double>(to - kept) / 2);
  std::vector<Taps> taps(kept);
  for (Index i = 0; i < kept; ++i) taps[i] = taps_at(start + i, from, to);
  return taps;
}

template <int Channels>
void filter_row(const std::uint8_t* in, const std::vector<Taps>& columns, std::uint8_t* out) {
  for (const Taps& taps : columns) {
    std::int32_t sums[Channels];
    std::fill_n(sums, Channels, one_half);
    const std::uint8_t* pixel = in + taps.first * Channels;
    for (const std::int32_t weight : taps.weights) {
#pragma GCC unroll 3
      for (int c = 0; c < Channels; ++c) sums[c] += *pixel++ * weight;
    }
    for (const std::int32_t sum : sums) *out++ = to_pixel(sum);
  }
}

/// Filters the rows from `first` to `end`.
Image filter_across(const Image& image, const std::vector<Taps>& columns, Index first, Index end) {
  Image result = Image::make(end - first, std::ssize(columns), image.channels());
  const auto filter = image.channels() == 1 ? filter_row<1> : filter_row<3>;
  for (Index y = first; y < end; ++y) filter(image.row(y), columns, result.row(y - first));
  return result;
}

/// `image` starts at row `first` of the source.
Image filter_down(const Image& image, const std::vector<Taps>& rows, Index first) {
  Image result = Image::make(std::ssize(rows), image.width(), image.channels());
  std::vector<std::int32_t> sums(image.width() * image.channels());
  for (Index y = 0; y < result.height(); ++y) {
    std::ranges::fill(sums, one_half);
    Index source = rows[y].first - first;
    for (const std::int32_t weight : rows[y].weights) {
      const std::uint8_t* in = image.row(source++);
      for (std::int32_t& sum : sums) sum += *in++ * weight;
    }
    std::ranges::transform(sums, result.row(y), to_pixel);
  }
  return result;
}

}  // namespace

ImageSize with_shorter_side(ImageSize size, Index side) {
  if (size.width <= size.height) return {side * size.height / size.width, side};
  return {side, side * size.width / size.height};
}

Image resize_and_crop(const Image& image, ImageSize size, ImageSize crop) {
  if (size == ImageSize{image.height(), image.width()} && crop == size) return image;
  require(crop.height <= max_image_pixels / crop.width &&
              std::max(crop.height, crop.width) <= max_image_side,
          "resized to {}x{} pixels, it would be too large; give --crop, or a smaller --resize",
          crop.height, crop.width);
  const auto rows = axis_taps(image.height(), size.height, crop.height);
  const auto columns = axis_taps(image.width(), size.width, crop.width);
  // Each pass rounds, so their order matters. This is that of Pillow 13.
  if (image.height() - size.height > 2 * std::max<Index>(image.width() - size.width, 0)) {
    return filter_across(filter_down(image, rows, 0), columns, 0, crop.height);
  }
  const Index first = rows.front().first;
  return filter_down(filter_across(image, columns, first, rows.back().end()), rows, first);
}

}  // namespace skerry
