#include "tools/data/images/resize.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace skerry {
namespace {

/// Pillow's fixed point: 32 bits, less 8 for the pixel and 2 of headroom.
constexpr int fraction_bits = 22;
constexpr std::int32_t one_half = 1 << (fraction_bits - 1);

std::uint8_t to_pixel(std::int32_t sum) { return std::clamp(sum >> fraction_bits, 0, 255); }

/// The filter for one pixel of the result: the weights of the source pixels from `first` on.
struct Taps {
  Index first = 0;
  std::vector<std::int32_t> weights;

  Index end() const { return first + std::ssize(weights); }
};

/// How far from its centre a filter is not 0.
double radius_of(Resample resample) {
  return resample == Resample::lanczos ? 3 : resample == Resample::bicubic ? 2 : 1;
}

double filter_at(Resample resample, double distance) {
  const double x = std::abs(distance);
  if (x >= radius_of(resample)) return 0;
  if (resample == Resample::bilinear) return 1 - x;
  if (resample == Resample::bicubic)
    return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : (((x - 5) * x + 8) * x - 4) * -0.5;
  const auto sinc = [](double t) {
    return t == 0 ? 1 : std::sin(t * std::numbers::pi) / (t * std::numbers::pi);
  };
  return sinc(x) * sinc(x / 3);
}

/// The filter widens as the image shrinks, so that no detail aliases.
Taps taps_at(Index position, Index from, Index to, Resample resample) {
  if (from == to) return {position, {1 << fraction_bits}};
  // Pillow holds the source's size as a float.
  const double scale = static_cast<double>(static_cast<float>(from)) / static_cast<double>(to);
  const double widening = std::max(scale, 1.0);
  const double support = radius_of(resample) * widening;
  const double center = (static_cast<double>(position) + 0.5) * scale;
  const auto rounded = [](double x) { return static_cast<Index>(std::floor(x + 0.5)); };
  const Index first = std::clamp<Index>(rounded(center - support), 0, from);
  const Index end = std::min(rounded(center + support), from);
  const auto weight = [&, step = 1 / widening](Index x) {
    return filter_at(resample, (static_cast<double>(x) - center + 0.5) * step);
  };
  double total = 0;
  for (Index x = first; x < end; ++x) total += weight(x);
  Taps taps{first};
  for (Index x = first; x < end && total > 0; ++x) {
    taps.weights.push_back(
        static_cast<std::int32_t>(std::lround(weight(x) / total * (1 << fraction_bits))));
  }
  return taps;
}

/// The filters for `kept` pixels from `start` on, along an axis that is resized from `from` to `to`
/// pixels.
std::vector<Taps> axis_taps(Index from, Index to, Index start, Index kept, Resample resample) {
  const bool picks = resample == Resample::nearest;
  const std::vector<Index> nearest = picks ? nearest_positions(from, to) : std::vector<Index>();
  std::vector<Taps> taps;
  for (Index at = start; at < start + kept; ++at) {
    taps.push_back(at < 0 || at >= to ? Taps{at < 0 ? 0 : from, {}}
                   : picks            ? Taps{nearest[at], {1 << fraction_bits}}
                                      : taps_at(at, from, to, resample));
  }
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

/// The window must lie inside the image.
Image cut_out(const Image& image, const CropWindow& window) {
  const Index channels = image.channels();
  Image result = Image::make(window.kept.height, window.kept.width, channels);
  for (Index y = 0; y < result.height(); ++y) {
    std::copy_n(image.row(window.top + y) + window.left * channels, result.width() * channels,
                result.row(y));
  }
  return result;
}

/// Paints the pixels that have no taps, and so lie beyond the picture.
void fill_margins(Image& image, const std::vector<Taps>& rows, const std::vector<Taps>& columns,
                  std::uint8_t fill) {
  for (Index y = 0; y < image.height(); ++y) {
    for (Index x = 0; x < image.width(); ++x) {
      if (rows[y].weights.empty() || columns[x].weights.empty())
        std::fill_n(image.row(y) + x * image.channels(), image.channels(), fill);
    }
  }
}

}  // namespace

ImageSize with_shorter_side(ImageSize size, Index side, std::optional<Index> longest) {
  const auto [shorter, longer] = std::minmax(size.height, size.width);
  Index other = side * longer / shorter;
  if (longest && side * longer > *longest * shorter) {
    // As Hugging Face's processors compute it.
    const double exact = static_cast<double>(*longest * shorter) / static_cast<double>(longer);
    side = std::max<Index>(std::llrint(exact), 1);
    if (side == shorter) return size;
    other = static_cast<Index>(exact * static_cast<double>(longer) / static_cast<double>(shorter));
  }
  return size.width <= size.height ? ImageSize{other, side} : ImageSize{side, other};
}

ImageSize fitted_into(ImageSize size, ImageSize box) {
  const auto scaled = [](Index side, Index to, Index from) {
    return std::max<Index>(std::llrint(static_cast<double>(side * to) / static_cast<double>(from)),
                           1);
  };
  if (box.height * size.width <= box.width * size.height)
    return {box.height, scaled(size.width, box.height, size.height)};
  return {scaled(size.height, box.width, size.width), box.width};
}

CropWindow centred(ImageSize resized, ImageSize kept, bool rounds_down) {
  const auto start = [&](Index margin) -> Index {
    const double half = static_cast<double>(margin) / 2;
    if (rounds_down) return std::llrint(std::floor(half));
    return margin < 0 ? margin / 2 : std::llrint(half);
  };
  return {resized, kept, start(resized.height - kept.height), start(resized.width - kept.width)};
}

std::vector<Index> nearest_positions(Index from, Index to) {
  require(to <= max_image_pixels, "a side of {} pixels is too large", to);
  const double step = static_cast<double>(from) / static_cast<double>(to);
  std::vector<Index> positions(to);
  // Pillow adds up the steps, and the rounding of that sum decides ties.
  double at = step / 2;
  for (Index& position : positions) {
    position = std::min(static_cast<Index>(at), from - 1);
    at += step;
  }
  return positions;
}

Image resize_and_crop(const Image& image, const CropWindow& window, Resample resample,
                      std::uint8_t fill) {
  const auto& [size, crop, top, left] = window;
  if (size == image.size() && crop == size) return image;
  require(crop.height <= max_image_pixels / crop.width &&
              std::max(crop.height, crop.width) <= max_image_side,
          "resized to {}x{} pixels, it would be too large; give --crop, or a smaller --resize",
          crop.height, crop.width);
  if (size == image.size() && std::min(top, left) >= 0 && top + crop.height <= size.height &&
      left + crop.width <= size.width) {
    return cut_out(image, window);
  }
  const auto rows = axis_taps(image.height(), size.height, top, crop.height, resample);
  const auto columns = axis_taps(image.width(), size.width, left, crop.width, resample);
  const Index first = rows.front().first;
  // Each pass rounds, so their order matters. This is that of Pillow 13.
  Image result =
      image.height() - size.height > 2 * std::max<Index>(image.width() - size.width, 0)
          ? filter_across(filter_down(image, rows, 0), columns, 0, crop.height)
          : filter_down(filter_across(image, columns, first, rows.back().end()), rows, first);
  if (fill != 0) fill_margins(result, rows, columns, fill);
  return result;
}

}  // namespace skerry
