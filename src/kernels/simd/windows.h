#pragma once

// Windows that keep channels apart: depthwise convolution and pooling.

#include "kernels/simd/elementwise.h"

namespace skerry::kernels::SKERRY_ISA {

/// Outputs that are summed together, so that neighbours share their loads.
inline constexpr int strip = 8;

/// Adds one line of a window to a strip. Bit j of `inside` says whether pixel j is not padding.
template <int Taps, int Stride, class Part>
[[gnu::always_inline]] inline void add_line(Vec (&sums)[strip], const float* in, Index offset,
                                            Index pixel_stride, unsigned inside, Rows weights,
                                            Part part) {
  Vec w[Taps];
  SKERRY_UNROLL
  for (int t = 0; t < Taps; ++t) w[t] = load(weights.data + t * weights.stride);
  SKERRY_UNROLL
  for (int j = 0; j < (strip - 1) * Stride + Taps; ++j, offset += pixel_stride) {
    if ((inside >> j & 1) == 0) continue;
    const Vec x = part.load(in + offset);
    SKERRY_UNROLL
    for (int t = 0; t < Taps; ++t) {
      const int out = (j - t) / Stride;
      if (j >= t && (j - t) % Stride == 0 && out < strip) sums[out] = fma(x, w[t], sums[out]);
    }
  }
}

/// The same for a window of any width, stride and dilation, whose first tap is at pixel `left`.
template <class Part>
[[gnu::always_inline]] inline void add_any_line(Vec (&sums)[strip], const float* in, Index left,
                                                const WindowLine& line, Rows weights, Part part) {
  const Slide& across = line.across;
  for (Index t = 0; t < across.kernel; ++t) {
    const Vec w = load(weights.data + t * weights.stride);
    SKERRY_UNROLL
    for (int i = 0; i < strip; ++i) {
      const Index x = left + i * across.stride + t * across.dilation;
      if (x >= 0 && x < across.size)
        sums[i] = fma(part.load(in + x * line.pixel_stride), w, sums[i]);
    }
  }
}

/// `count` outputs from `first` on. `Taps` is 0 for any window.
template <int Taps, int Stride>
[[gnu::noinline]] void depthwise_strip(const WindowLine& line, Rows weights,
                                       const Epilogue& epilogue, Index first, Index count) {
  const Slide& across = line.across;
  const Index left = first * across.stride - across.pad_begin;
  const Index span = least((count - 1) * Stride + Taps, across.size - left);
  const unsigned inside =
      Taps == 0 || span <= 0 || left < -31 ? 0 : ((1U << span) - 1) & (~0U << most(-left, 0));
  const Finisher finisher(epilogue.activation);
  const Vec low = finisher.low();
  const Vec high = finisher.high();
  const OutputRows out = {line.out.data + first * line.out.stride, line.out.stride};

  for_vectors(line.channels, [=, &line](Index c, auto part) {
    Vec sums[strip];
    const Vec bias = epilogue.bias != nullptr ? part.load(epilogue.bias + c) : Vec{};
    SKERRY_UNROLL
    for (Vec& sum : sums) sum = bias;
    for (Index y = 0; y < line.lines; ++y) {
      const float* in = line.in + y * line.line_stride + c;
      const Rows w = {weights.data + y * line.across.kernel * weights.stride + c, weights.stride};
      if constexpr (Taps > 0) {
        add_line<Taps, Stride>(sums, in, left * line.pixel_stride, line.pixel_stride, inside, w,
                               part);
      } else {
        add_any_line(sums, in, left, line, w, part);
      }
    }
    SKERRY_UNROLL
    for (int i = 0; i < strip; ++i) {
      if (i >= count) break;
      if (const Rows& residual = epilogue.residual; residual.data != nullptr) {
        sums[i] += part.load(residual.data + (first + i) * residual.stride + c);
      }
      part.store(out.data + i * out.stride + c, clamp(sums[i], low, high));
    }
  });
  finisher.afterwards(out, count, line.channels);
}

inline void depthwise(const WindowLine& line, Rows weights, const Epilogue& epilogue) {
  const Slide& across = line.across;
  auto* kernel = depthwise_strip<0, 0>;
  for_constants<3>([&]<int I>(Constant<I>) {
    constexpr int taps = 3 + 2 * I;
    if (across.kernel != taps || across.dilation != 1) return;
    if (across.stride == 1) kernel = depthwise_strip<taps, 1>;
    if (across.stride == 2) kernel = depthwise_strip<taps, 2>;
  });
  for (Index first = 0; first < across.out; first += strip) {
    kernel(line, weights, epilogue, first, least(strip, across.out - first));
  }
}

/// How many taps of the window that starts at `left` lie before `limit`.
inline Index taps_before(const Slide& across, Index left, Index limit) {
  const Index room = most(limit - left, 0);
  return least(across.dilation == 1 ? room : (room + across.dilation - 1) / across.dilation,
               across.kernel);
}

/// Gives each output `scale(left, taps) * (x op x op ...)`, over the taps that are not padding.
template <class Op, class Scale>
[[gnu::flatten]] inline void pool(const WindowLine& line, float identity, const Op& op,
                                  const Scale& scale) {
  const Slide across = line.across;
  const Index step = across.dilation * line.pixel_stride;
  for (Index i = 0; i < across.out; ++i) {
    const Index left = i * across.stride - across.pad_begin;
    const Index skipped = taps_before(across, left, 0);
    const Index taps = taps_before(across, left, across.size) - skipped;
    const Index start = left * line.pixel_stride + skipped * step;
    const float factor = scale(left, taps);
    float* out = line.out.data + i * line.out.stride;
    const auto fold = [&]<int N>(Constant<N>, Index c, auto part) {
      Vec results[N];
      SKERRY_UNROLL
      for (int v = 0; v < N; ++v) results[v] = splat(identity);
      for (Index y = 0; y < line.lines; ++y) {
        for (Index t = 0; t < taps; ++t) {
          const float* in = line.in + (y * line.line_stride + start + t * step + c);
          SKERRY_UNROLL
          for (int v = 0; v < N; ++v) results[v] = op(results[v], part.load(in + v * lanes));
        }
      }
      SKERRY_UNROLL
      for (int v = 0; v < N; ++v) part.store(out + c + v * lanes, results[v] * factor);
    };
    Index done = 0;
    for (; done + 4 * lanes <= line.channels; done += 4 * lanes) fold(Constant<4>{}, done, Whole{});
    for_vectors(line.channels - done,
                [&](Index c, auto part) { fold(Constant<1>{}, done + c, part); });
  }
}

inline void max_pool(const WindowLine& line) {
  pool(
      line, -infinity, [](Vec a, Vec b) { return maximum(a, b); },
      [](Index, Index) { return 1.0F; });
}

inline void average_pool(const WindowLine& line, Index lines, bool with_padding) {
  const Slide& across = line.across;
  pool(
      line, 0, [](Vec a, Vec b) { return a + b; },
      [&](Index left, Index taps) {
        if (with_padding) taps = taps_before(across, left, across.size + across.pad_end);
        return 1 / static_cast<float>(most(lines * taps, 1));
      });
}

}  // namespace skerry::kernels::SKERRY_ISA
