// The layouts of packed integer weights, each less its zero point:
//
//   pairs      group, panel, run, word of the run, column
//   quads      the same, with each panel's repeated words after its own; then each filter's sum
//   octets     the same without repeats, and with each two words of a column side by side
//   shorts     pairs, and then each filter's sum
//   winograd   panel, point, pair of channels, column
//   depthwise  that of floats, twice over, so that it can be read from any line on
//   depthwise_quads   as `ByteWindows` says

#include <cstring>
#include <numeric>

#include "backends/cpu/quantized/integer_conv.h"

namespace skerry::cpu {
namespace {

using Shorts = std::vector<std::int16_t>;

/// Up to this many products of two differences of bytes add up exactly in float32.
constexpr Index most_float_terms = (1 << 24) / (255 * 255);

Index depth_of(const ConvShape& shape) {
  return shape.in_channels * volume(shape.window, &WindowAxis::kernel);
}

Tensor pack_depthwise(const KernelSet& kernels, ThreadPool& pool, const ConvShape& shape,
                      const IntegerWeights& weights) {
  Shorts filter(depth_of(shape));
  std::vector<float> all;
  for (Index f = 0; f < std::ssize(weights.zeros); ++f) {
    read_filter(weights, f, filter);
    all.insert(all.end(), filter.begin(), filter.end());
  }
  const Index size = packed_size(kernels, Method::depthwise, shape);
  Tensor packed(DType::f32, {2 * size});
  float* out = packed.values<float>().data();
  pack_weights(kernels, pool, Method::depthwise, shape, all.data(), false, out);
  std::copy_n(out, size, out + size);
  return packed;
}

bool suits_depthwise_quads(const KernelSet& kernels, const ConvShape& shape) {
  const auto suits = [&](const WindowAxis& s) {
    return (s.kernel == 3 || s.kernel == 5) && s.kernel == shape.window[0].kernel &&
           s.stride <= 2 && s.stride == shape.window[0].stride && s.dilation == 1;
  };
  return kernels.integers->depthwise_quads != nullptr && shape.groups >= kernels.lanes &&
         shape.in_channels == 1 && shape.out_channels == 1 &&
         std::ranges::all_of(shape.window, suits);
}

/// None if some weight, less its zero point, does not fit int8.
std::optional<Tensor> pack_depthwise_quads(const ConvShape& shape, const IntegerWeights& weights) {
  const Index taps = shape.window[0].kernel;
  Tensor packed = Tensor::zeros(DType::f32, {divide_up(taps, 4) * taps * shape.groups});
  Shorts filter(taps * taps);
  for (Index f = 0; f < shape.groups; ++f) {
    read_filter(weights, f, filter);
    for (Index i = 0; i < taps * taps; ++i) {
      if (!std::in_range<std::int8_t>(filter[i])) return std::nullopt;
      const Index age = taps - 1 - i / taps;
      const Index row = age / 4 * taps + i % taps;
      const Index byte = age < 4 ? age : age - shape.window[0].stride;
      packed.bytes()[(row * shape.groups + f) * 4 + byte] = static_cast<std::byte>(filter[i]);
    }
  }
  return packed;
}

/// Each channel's 3x3 taps as the square of points that `spread` makes of three numbers.
template <class Spread>
Shorts transformed(const Shorts& filter, const Spread& spread) {
  Shorts points;
  points.reserve(filter.size() * 4);
  for (const std::int16_t* g = filter.data(); g != filter.data() + filter.size(); g += 9) {
    const std::array columns = {spread(g[0], g[3], g[6]), spread(g[1], g[4], g[7]),
                                spread(g[2], g[5], g[8])};
    for (std::size_t y = 0; y < columns[0].size(); ++y) {
      for (const int point : spread(columns[0][y], columns[1][y], columns[2][y]))
        points.push_back(static_cast<std::int16_t>(point));
    }
  }
  return points;
}

/// These are scaled as simd/integer/integer_winograd.h says.
std::array<int, 4> spread_for_2(int a, int b, int c) {
  return {2 * a, a + b + c, a - b + c, 2 * c};
}
std::array<int, 6> spread_for_4(int a, int b, int c) {
  return {6 * a, -4 * (a + b + c), -4 * (a - b + c), a + 2 * b + 4 * c, a - 2 * b + 4 * c, 6 * c};
}

bool suits_winograd(const ConvShape& shape, Index least_side) {
  const auto suits = [=](const WindowAxis& s) {
    return s.kernel == 3 && s.stride == 1 && s.dilation == 1 && s.out >= least_side;
  };
  return shape.groups == 1 && std::ranges::all_of(shape.window, suits) &&
         shape.in_channels % 2 == 0 && shape.in_channels >= 24 && shape.out_channels >= 16;
}

bool suits_winograd2(const KernelSet& kernels, const ConvShape& shape) {
  // Four times each sum must fit int32.
  constexpr Index most_channels = std::numeric_limits<std::int32_t>::max() / (4 * 9 * 255 * 255);
  return kernels.integers->most_pair < 255 && suits_winograd(shape, 6) &&
         shape.in_channels <= most_channels;
}

/// Its weights are eight times as large, so it needs many tiles to pay for reading them. Against a
/// CPU's own product of four bytes, it also needs enough channels to pay for the transforms.
bool suits_winograd4(const KernelSet& kernels, const ConvShape& shape,
                     const IntegerWeights& weights) {
  const bool has_fast_quads = kernels.integers->most_pair > 255;
  // Arm's dot product has eight times the rate of its products of int16.
  if (kernels.integers->depthwise_quads != nullptr && !kernels.integers->has_fast_pairs)
    return false;
  if (!suits_winograd(shape, has_fast_quads ? 20 : 12) ||
      (has_fast_quads && std::min(shape.in_channels, shape.out_channels) < 64)) {
    return false;
  }
  Shorts filter(depth_of(shape));
  for (Index f = 0; f < shape.out_channels; ++f) {
    read_filter(weights, f, filter);
    Index total = 0;
    int most = 0;
    for (const int weight : filter) {
      total += std::abs(weight);
      most = std::max(most, std::abs(weight));
    }
    if (144 * most > std::numeric_limits<std::int16_t>::max() || 255 * total >= 1 << 25)
      return false;
  }
  return true;
}

/// Copies the weights into `bytes`, and returns whether all of them fit.
bool narrow_weights(const Shorts& weights, std::int8_t* bytes) {
  std::uint16_t unsigned_bits = 0;
  for (const std::int16_t weight : weights) {
    *bytes++ = static_cast<std::int8_t>(weight);
    unsigned_bits |= static_cast<std::uint16_t>(weight + 128);
  }
  return unsigned_bits < 256;
}

bool suits_octets(const KernelSet& kernels, const ConvShape& shape, const IntegerWeights& weights) {
  const Index run = taps_per_run(shape, Staging::octets) * shape.in_channels;
  if (kernels.integers->multiply_octets == nullptr || divide_up(run, 4) % 2 != 0) return false;
  Shorts filter(depth_of(shape));
  std::vector<std::int8_t> bytes(filter.size());
  for (Index f = 0; f < std::ssize(weights.zeros); ++f) {
    read_filter(weights, f, filter);
    if (!narrow_weights(filter, bytes.data())) return false;
  }
  return true;
}

/// Moves as much of four weights from `rest` into `bytes` as one product can take without
/// saturating. Returns whether any is left.
bool take_quad(std::int16_t* rest, int most_pair, std::int8_t* bytes) {
  for (int i = 0; i < 4; i += 2) {
    const int a = std::clamp<int>(rest[i], -128, 127);
    const int b = std::clamp<int>(rest[i + 1], std::max(-most_pair - std::min(a, 0), -128),
                                  std::min(most_pair - std::max(a, 0), 127));
    rest[i] = static_cast<std::int16_t>(rest[i] - (bytes[i] = static_cast<std::int8_t>(a)));
    rest[i + 1] =
        static_cast<std::int16_t>(rest[i + 1] - (bytes[i + 1] = static_cast<std::int8_t>(b)));
  }
  return (rest[0] | rest[1] | rest[2] | rest[3]) != 0;
}

/// Packs the panels of a layer for one kind of product.
class PanelPacker {
 public:
  PanelPacker(const KernelSet& kernels, const ConvShape& shape, const IntegerWeights& weights,
              IntegerMethod method)
      : kernels_(kernels), shape_(shape), weights_(weights), method_(method) {}

  /// The steps of all panels, without any repeated ones.
  Index steps() const { return words_ * shape_.groups * panels_.count(); }

  PackedIntegers pack(ThreadPool& pool) const {
    const Index count = shape_.groups * panels_.count();
    std::vector<std::vector<float>> parts(count);
    std::vector<std::int32_t> sums(weights_.zeros.size());
    PackedIntegers packed = {method_};
    packed.repeats.resize(count);
    parallel_for(pool, count, 4 * row_ * panels_.widest(), [&](Index i) {
      Shorts rows = rows_of(i, sums);
      parts[i] = quads_ ? as_quads(rows, packed.repeats[i]) : transposed(rows.data(), rows);
      if (method_ == IntegerMethod::octets) join_steps(parts[i]);
    });
    const bool has_sums = staging_ != Staging::pairs;
    Index size = has_sums ? std::ssize(sums) : 0;
    for (const auto& part : parts) size += std::ssize(part);
    packed.words = Tensor(DType::f32, {size});
    std::byte* out = packed.words.bytes();
    for (const auto& part : parts) out = std::ranges::copy(std::as_bytes(std::span(part)), out).out;
    if (has_sums) std::ranges::copy(std::as_bytes(std::span(sums)), out);
    return packed;
  }

 private:
  /// A row for each column of a panel, in the order in which the product reads its input.
  Shorts rows_of(Index i, std::span<std::int32_t> sums) const {
    const Index panel = i % panels_.count();
    Shorts filter;
    Shorts rows(panels_.padded(panel) * row_);
    for (Index column = 0; column < panels_.columns(panel); ++column) {
      const Index f = i / panels_.count() * shape_.out_channels + panels_.first(panel) + column;
      filter.resize(depth_of(shape_));
      read_filter(weights_, f, filter);
      if (method_ == IntegerMethod::winograd2) filter = transformed(filter, spread_for_2);
      if (method_ == IntegerMethod::winograd4) filter = transformed(filter, spread_for_4);
      sums[f] = static_cast<std::int32_t>(std::accumulate(filter.begin(), filter.end(), Index{0}));
      for (Index tap = 0; tap < taps_; ++tap) {
        std::int16_t* out =
            &rows[column * row_ + tap / run_taps_ * run_ + tap % run_taps_ * shape_.in_channels];
        for (Index c = 0; c < shape_.in_channels; ++c) out[c] = filter[c * taps_ + tap];
      }
    }
    return rows;
  }

  /// The panel that has one column for each of `rows`, from their `words`.
  std::vector<float> transposed(const void* words, const Shorts& rows) const {
    const Index columns = std::ssize(rows) / row_;
    std::vector<float> panel(words_ * columns);
    kernels_.transpose({static_cast<const float*>(words), words_}, {panel.data(), columns}, columns,
                       words_);
    return panel;
  }

  /// Interleaves each two rows of a panel.
  void join_steps(std::vector<float>& panel) const {
    const std::vector<float> rows = panel;
    const Index columns = std::ssize(rows) / words_;
    kernels_.interleave({rows.data(), 2 * columns}, {rows.data() + columns, 2 * columns},
                        {panel.data(), 2 * columns}, words_ / 2, columns);
  }

  std::vector<float> as_quads(Shorts& rest, std::vector<Index>& repeats) const {
    const int most_pair = kernels_.integers->most_pair;
    std::vector<std::int8_t> bytes(rest.size());
    if (most_pair > 255 && narrow_weights(rest, bytes.data()))
      return transposed(bytes.data(), rest);
    std::vector<char> unfinished(words_);
    for (Index start = 0; start < std::ssize(rest); start += row_) {
      for (Index k = 0; k < words_; ++k) {
        if (take_quad(&rest[start + 4 * k], most_pair, &bytes[start + 4 * k])) unfinished[k] = 1;
      }
    }
    std::vector<float> panel = transposed(bytes.data(), rest);
    for (Index k = 0; k < words_; ++k) {
      while (std::exchange(unfinished[k], 0) != 0) {
        repeats.push_back(k);
        for (Index start = 0; start < std::ssize(rest); start += row_) {
          if (take_quad(&rest[start + 4 * k], most_pair, bytes.data())) unfinished[k] = 1;
          std::memcpy(&panel.emplace_back(), bytes.data(), sizeof(float));
        }
      }
    }
    return panel;
  }

  const KernelSet& kernels_;
  const ConvShape& shape_;
  const IntegerWeights& weights_;
  const IntegerMethod method_;
  const Staging staging_ = staging_of(method_);
  const bool quads_ = staging_ >= Staging::quads;
  const Panels panels_{kernels_, shape_.out_channels};
  const Index taps_ = method_ == IntegerMethod::winograd2 ? 16
                      : method_ == IntegerMethod::winograd4
                          ? 36
                          : volume(shape_.window, &WindowAxis::kernel);
  const Index run_taps_ = taps_per_run(shape_, staging_);
  // Weights in a run, with its padding.
  const Index run_ = round_up(run_taps_ * shape_.in_channels, per_word(staging_));
  const Index row_ = taps_ / run_taps_ * run_;  // Weights in all runs of a filter
  const Index words_ = row_ / per_word(staging_);
};

}  // namespace

void read_filter(const IntegerWeights& weights, Index filter, std::span<std::int16_t> out) {
  const Index step = weights.channels_first ? std::ssize(weights.zeros) : 1;
  const Byte* in = weights.data + filter * (weights.channels_first ? 1 : std::ssize(out));
  const int flip = weights.is_signed ? 128 : 0;
  const Index zero = weights.zeros[filter] + flip;
  for (Index k = 0; k < std::ssize(out); ++k)
    out[k] = static_cast<std::int16_t>((in[k * step] ^ flip) - zero);
}

PackedIntegers pack_weights(const KernelSet& kernels, ThreadPool& pool, const ConvShape& shape,
                            const IntegerWeights& weights, bool is_wide) {
  if (is_wide) return PanelPacker(kernels, shape, weights, IntegerMethod::shorts).pack(pool);
  if (suits_depthwise_quads(kernels, shape)) {
    if (auto words = pack_depthwise_quads(shape, weights))
      return {IntegerMethod::depthwise_quads, *words};
  }
  if (choose_method(kernels, shape) == Method::depthwise && depth_of(shape) <= most_float_terms)
    return {IntegerMethod::depthwise, pack_depthwise(kernels, pool, shape, weights)};
  if (suits_octets(kernels, shape, weights))
    return PanelPacker(kernels, shape, weights, IntegerMethod::octets).pack(pool);
  if (suits_winograd4(kernels, shape, weights))
    return PanelPacker(kernels, shape, weights, IntegerMethod::winograd4).pack(pool);
  if (suits_winograd2(kernels, shape))
    return PanelPacker(kernels, shape, weights, IntegerMethod::winograd2).pack(pool);
  const PanelPacker quads(kernels, shape, weights, IntegerMethod::quads);
  const PanelPacker pairs(kernels, shape, weights, IntegerMethod::pairs);
  PackedIntegers packed = quads.pack(pool);
  Index steps = quads.steps();
  for (const auto& repeats : packed.repeats) steps += std::ssize(repeats);
  // Where bytes could saturate, a step of theirs takes three instructions, and one of pairs two.
  const Index cost = kernels.integers->most_pair < 255 ? 3 : 2;
  return steps * cost <= pairs.steps() * 2 ? packed : pairs.pack(pool);
}

}  // namespace skerry::cpu
