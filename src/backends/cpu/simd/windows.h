#pragma once

// Depthwise convolution and pooling, whose windows keep the channels apart.
//
// Such a window does one operation for each load, so loads are the limit. A vector holds channels,
// and a strip of neighbouring outputs stays in registers, so that each pixel is loaded once for all
// the windows that hold it. Padding is skipped by a bit mask, so the address of a pixel in it is
// computed as an integer and never read.

#include "backends/cpu/simd/elementwise.h"

namespace skerry::cpu::SKERRY_ISA {

/// Outputs that are summed together, so that neighbours share their loads.
inline constexpr int strip = 8;

/// Bit j says whether pixel `left + j` lies inside a line of `size` pixels, for j below `span`.
inline unsigned pixels_inside(Index left, Index span, Index size) {
  span = min(span, size - left);
  return span <= 0 || left < -31 ? 0 : ((1U << span) - 1) & (~0U << max(-left, 0));
}

/// Sums in registers: one vector of channels, for neighbouring outputs of a line.
template <class Lanes>
struct Strip {
  template <class Update>
  [[gnu::always_inline]] void each(const Update& update) {
    SKERRY_UNROLL
    for (int i = 0; i < strip; ++i) sums[i] = update(sums[i], i);
  }

  /// Adds one line of the window. Bit j of `inside` says whether pixel j, which is at
  /// `address + j * stride` bytes, is not padding. With `Padded`, all can be read.
  template <int Taps, int Stride, bool Padded = false>
  [[gnu::always_inline]] void add_line(std::uintptr_t address, Index stride, unsigned inside,
                                       Rows weights) {
    Vec w[Taps];
    SKERRY_UNROLL
    for (Vec& tap : w) {
      hide_from_optimizer(weights.data);
      tap = load(weights.data);
      weights.data += weights.stride;
    }
    hide_from_optimizer(inside);
    SKERRY_UNROLL
    for (int j = 0; j < (strip - 1) * Stride + Taps; ++j, address += stride) {
      hide_from_optimizer(address);
      if (!Padded && (inside & 1U << j) == 0) [[unlikely]]
        continue;
      const Vec x =
          part.load(reinterpret_cast<const float*>(address));  // NOLINT(performance-no-int-to-ptr)
      SKERRY_UNROLL
      for (int t = 0; t < Taps; ++t) {
        const int out = (j - t) / Stride;
        if (j >= t && (j - t) % Stride == 0 && out < strip) sums[out] = fma(x, w[t], sums[out]);
      }
    }
  }

  /// The same for any window, whose first tap is at pixel `left` of the line `in`.
  [[gnu::always_inline]] void add_any_line(const float* in, Index left, const WindowLine& line,
                                           Rows weights) {
    const WindowAxis& across = line.across;
    Index t = 0;
    // A long window goes in pieces, within which the outputs share their loads.
    constexpr int piece = 7;
    for (; across.stride == 1 && across.dilation == 1 && t + piece <= across.kernel; t += piece) {
      const Index bytes = line.pixel_stride * Index{sizeof(float)};
      add_line<piece, 1>(reinterpret_cast<std::uintptr_t>(in) + (left + t) * bytes, bytes,
                         pixels_inside(left + t, strip - 1 + piece, across.size), weights);
      weights.data += piece * weights.stride;
    }
    for (; t < across.kernel; ++t, weights.data += weights.stride) {
      const Vec w = load(weights.data);
      Index pixel = left + t * across.dilation;
      SKERRY_UNROLL
      for (Vec& sum : sums) {
        hide_from_optimizer(pixel);
        if (pixel >= 0 && pixel < across.size)
          sum = fma(part.load(in + pixel * line.pixel_stride), w, sum);
        pixel += across.stride;
      }
    }
  }

  Lanes part;
  Vec sums[strip];
};

/// Computes `count` outputs from `first` on. `Taps` is 0 for a window of any size.
template <int Taps, int Stride>
inline void depthwise_strip(const WindowLine& line, Rows weights, int group,
                            const Epilogue& epilogue, Index first, Index count) {
  const WindowAxis& across = line.across;
  const Index left = first * across.stride - across.pad_begin;
  const unsigned inside =
      Taps == 0 ? 0 : pixels_inside(left, (count - 1) * Stride + Taps, across.size);
  const Index pixel_bytes = line.pixel_stride * Index{sizeof(float)};
  const FusedActivation activation(epilogue.activation);

  for_vectors(line.channels, [&]<class Lanes>(Index c, Lanes part) {
    Strip<Lanes> s{part};
    if (epilogue.bias != nullptr)
      s.each([bias = part.load(epilogue.bias + c)](Vec, int) { return bias; });
    // Channels of a group mix by swapping lanes. Swapping the sums, once for each partner, costs
    // less than swapping the inputs for each tap.
    for (int partner = 0; partner < group; ++partner) {
      Rows w = {weights.data + partner * weights.stride + c, group * weights.stride};
      for (Index y = 0; y < line.lines; ++y, w.data += across.kernel * w.stride) {
        const float* in = line.in + y * line.line_stride + c;
        if constexpr (Taps > 0) {
          s.template add_line<Taps, Stride>(
              reinterpret_cast<std::uintptr_t>(in) + left * pixel_bytes, pixel_bytes, inside, w);
        } else {
          s.add_any_line(in, left, line, w);
        }
      }
      if (group == 1) break;
      const int mask = partner ^ ((partner + 1) & (group - 1));
      s.each([mask](Vec sum, int) { return swap_lanes(sum, mask); });
    }
    if (Rows residual = epilogue.residual; residual.data != nullptr) {
      hide_from_optimizer(residual.stride);
      s.each([=](Vec sum, int i) {
        return i < count ? sum + part.load(residual.data + (first + i) * residual.stride + c) : sum;
      });
    }
    activation.in_registers([&](auto f) { s.each([f](Vec sum, int) { return f(sum); }); });
    OutputRows out = {line.out.data + first * line.out.stride + c, line.out.stride};
    SKERRY_UNROLL
    for (int i = 0; i < strip; ++i) {
      if (i > 0 && i >= count) break;
      if (i > 0) out.data += out.stride;
      hide_from_optimizer(out.data);
      part.store(out.data, s.sums[i]);
    }
  });
}

template <int Taps, int Stride, bool Grouped = false>
[[gnu::noinline, gnu::flatten]] void depthwise_line(const WindowLine& line, Rows weights, int group,
                                                    const Epilogue& epilogue) {
  for (Index first = 0; first < line.across.out; first += strip) {
    // Stores that fill only a part of each pixel miss the cache one by one, and would stall all
    // later stores. So their lines are prefetched.
    for (Index c = 0; c < line.channels && line.channels < line.out.stride; c += 16) {
      const float* later = line.out.data + (first + 2 * Index{strip}) * line.out.stride + c;
      SKERRY_UNROLL
      for (int i = 0; i < strip; ++i, later += line.out.stride) __builtin_prefetch(later, 1);
    }
    depthwise_strip<Taps, Stride>(line, weights, Grouped ? group : 1, epilogue, first,
                                  min(strip, line.across.out - first));
  }
}

inline void depthwise(const WindowLine& line, Rows weights, int group, const Epilogue& epilogue) {
  const WindowAxis& across = line.across;
  auto* kernel = depthwise_line<0, 0, true>;
  if constexpr (!is_fallback) {
    if (across.kernel == 3 && across.dilation == 1 && across.stride <= 2)
      kernel = across.stride == 1 ? depthwise_line<3, 1, true> : depthwise_line<3, 2, true>;
  }
  for_constants<is_fallback ? 1 : 3>([&]<int I>(Constant<I>) {
    constexpr int taps = 3 + 2 * I;
    if (across.kernel != taps || across.dilation != 1 || group != 1) return;
    if (across.stride == 1) kernel = depthwise_line<taps, 1>;
    if (across.stride == 2) kernel = depthwise_line<taps, 2>;
  });
  kernel(line, weights, group, epilogue);
  FusedActivation(epilogue.activation).in_second_pass(line.out, across.out, line.channels);
}

/// How many taps of the window that starts at `left` lie before `limit`.
inline Index taps_before(const WindowAxis& across, Index left, Index limit) {
  const Index room = max(limit - left, 0);
  return min(across.dilation == 1 ? room : (room + across.dilation - 1) / across.dilation,
             across.kernel);
}

/// Calls `visit(i, first, lines, taps)` for each output. Its window has that many lines and taps
/// that are not padding, from pixel `first` of a line on. With `Sizes`, the counts of a square of
/// that side are constants, since the loops over so few taps would take longer than the taps.
template <int... Sizes, class Visit>
[[gnu::always_inline]] inline void for_windows(const WindowLine& line, const Visit& visit) {
  const WindowAxis across = line.across;
  for (Index i = 0; i < across.out;) {
    const Index left = i * across.stride - across.pad_begin;
    const Index skipped = taps_before(across, left, 0);
    const Index taps = taps_before(across, left, across.size) - skipped;
    [[maybe_unused]] const auto as_square = [&](auto side) {
      if (is_fallback || across.kernel != side || taps != side || line.lines != side) return false;
      const Index end = across.size - (side - 1) * across.dilation;
      for (Index first = left; first < end && i < across.out; first += across.stride)
        visit(i++, first, side, side);
      return true;
    };
    if (!(as_square(Constant<Sizes>{}) || ...))
      visit(i++, taps > 0 ? left + skipped * across.dilation : 0, line.lines, taps);
  }
}

/// Calls `body(y, t)` for each tap of a window whose counts `for_windows` gave.
template <class Count, class Body>
[[gnu::always_inline]] inline void for_taps(Count lines, Count taps, const Body& body) {
  if constexpr (std::is_same_v<Count, Index>) {
    for (Index y = 0; y < lines; ++y) {
      for (Index t = 0; t < taps; ++t) body(y, t);
    }
  } else {
    constexpr int side = Count{};
    SKERRY_UNROLL
    for (int i = 0; i < side * side; ++i) body(i / side, i % side);
  }
}

/// Gives each output `scale(i, taps) * (x op x op ...)`, over the taps that are not padding.
template <int... Sizes, class Op, class Scale>
[[gnu::flatten]] inline void pool(const WindowLine& given, float identity, const Op& op,
                                  const Scale& scale) {
  const WindowLine line = given;
  const Index step = line.across.dilation * line.pixel_stride;
  for_windows<Sizes...>(line, [&]<class Count>(Index i, Index first, Count lines, Count taps) {
    const float factor = scale(i, taps);
    float* out = line.out.data + i * line.out.stride;

    const auto fold = [&]<int N>(Constant<N>, Index c, auto part) {
      Vec results[N];
      SKERRY_UNROLL
      for (int v = 0; v < N; ++v) results[v] = splat(identity);
      for_taps(lines, taps, [&](Index y, Index t) {
        const float* in =
            line.in + (y * line.line_stride + first * line.pixel_stride + t * step + c);
        SKERRY_UNROLL
        for (int v = 0; v < N; ++v) results[v] = op(results[v], part.load(in + v * lanes));
      });
      SKERRY_UNROLL
      for (int v = 0; v < N; ++v) part.store(out + c + v * lanes, results[v] * factor);
    };
    Index done = 0;
    if constexpr (std::is_same_v<Count, Index>) {
      for (; done + 4 * lanes <= line.channels; done += 4 * lanes)
        fold(Constant<4>{}, done, FullVector{});
    }
    for_vectors(line.channels - done,
                [&](Index c, auto part) { fold(Constant<1>{}, done + c, part); });
  });
}

inline void max_pool(const WindowLine& line) {
  pool<2, 3>(
      line, -infinity, [](Vec a, Vec b) { return maximum(a, b); },
      [](Index, Index) { return 1.0F; });
}

inline void average_pool(const WindowLine& line, Index lines, bool with_padding) {
  const WindowAxis& across = line.across;
  pool(
      line, 0, [](Vec a, Vec b) { return a + b; },
      [&](Index i, Index taps) {
        const Index left = i * across.stride - across.pad_begin;
        if (with_padding) taps = taps_before(across, left, across.size + across.pad_end);
        return 1 / static_cast<float>(max(lines * taps, 1));
      });
}

}  // namespace skerry::cpu::SKERRY_ISA
