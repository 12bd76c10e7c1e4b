#pragma once

// The transforms of Winograd's convolution in integers; quantized/integer_winograd.cpp has the
// method. Inputs are int16 and sums int32, and both may wrap around.

#include "backends/cpu/simd/integer/integers.h"

namespace skerry::cpu::SKERRY_ISA {

/// F(2, 3), with weights that are doubled along each axis.
struct WholeWinograd2 {
  static constexpr int outputs = 2;

  /// Where the zero point does not cancel, it comes out this many times.
  static constexpr int zeros = 4;

  static void input(Shorts* d, int step) {
    const Shorts a = d[0], b = d[step], c = d[2 * step], e = d[3 * step];
    d[0] = a - c;
    d[step] = b + c;
    d[2 * step] = c - b;
    d[3 * step] = b - e;
  }

  static void output(Bits* m, int step) {
    m[0] += m[step] + m[2 * step];
    m[step] -= m[2 * step] + m[3 * step];
  }

  static IntVec unscaled(Bits sum) { return IntVec(sum) >> 2; }
};

/// F(4, 3) at the points 0, ±1, ±2 and infinity, with weights that are 24 times as large along each
/// axis. The last point's are only 6 times, and the output makes up for that.
struct WholeWinograd4 {
  static constexpr int outputs = 4;
  static constexpr int zeros = 36;

  static void input(Shorts* d, int step) {
    const Shorts d1 = d[step], d2 = d[2 * step], d3 = d[3 * step], d4 = d[4 * step];
    const Shorts even = d4 - d2;
    const Shorts odd = d3 - d1;
    const Shorts even_at_1 = d4 - (d2 << 2);
    const Shorts odd_at_1 = d3 - (d1 << 2);
    d[0] = ((d[0] - d2) << 2) + even;
    d[step] = even_at_1 + odd_at_1;
    d[2 * step] = even_at_1 - odd_at_1;
    d[3 * step] = even + (odd + odd);
    d[4 * step] = even - (odd + odd);
    d[5 * step] -= d3 + (odd << 2);
  }

  static void output(Bits* m, int step) {
    const Bits even_at_1 = m[step] + m[2 * step];
    const Bits odd_at_1 = m[step] - m[2 * step];
    const Bits even_at_2 = m[3 * step] + m[4 * step];
    const Bits odd_at_2 = m[3 * step] - m[4 * step];
    m[0] += even_at_1 + even_at_2;
    m[step] = odd_at_1 + (odd_at_2 << 1);
    m[2 * step] = even_at_1 + (even_at_2 << 2);
    m[3 * step] = odd_at_1 + (odd_at_2 << 3) + (m[5 * step] << 2);
  }

  /// 576 is 9 times 64, and the factor is the inverse of 9 modulo 2³².
  static IntVec unscaled(Bits sum) { return IntVec(sum * 0x38e38e39U) >> 6; }
};

template <class F>
struct WholeWinograd {
  static constexpr int side = F::outputs + 2;

  [[gnu::flatten]] static void from_bytes(const Byte* const* pixels, int zero, OutputBytes points,
                                          Index channels) {
    for (Index c = 0; c < channels; c += 2 * lanes) {
      Shorts d[side * side];
      SKERRY_UNROLL
      for (int x = 0; x < side; ++x) {
        SKERRY_UNROLL
        for (int i = x; i < side * side; i += side)
          d[i] = to_shorts(load_bytes<HalfBytes>(pixels[i] + c, channels - c));
        F::input(d + x, side);
      }
      Byte* point = points.data + 2 * c;
      SKERRY_UNROLL
      for (int y = 0; y < side; ++y) {
        F::input(d + side * y, 1);
        if (y == 1) d[side + 1] -= static_cast<short>(F::zeros * zero);
        SKERRY_UNROLL
        for (int x = 0; x < side; ++x, point += points.stride) {
          hide_from_optimizer(point);
          store_bytes(point, Bytes(d[side * y + x]));
        }
      }
    }
  }

  [[gnu::flatten]] static void to_sums(Rows points, OutputRows sums, Index count, Index columns) {
    for (Index tile = 0; tile < count; ++tile) {
      for (Index c = 0; c < columns; c += lanes) {
        Bits m[side * side];
        const float* point = points.data + tile * columns + c;
        SKERRY_UNROLL
        for (int y = 0; y < side; ++y) {
          SKERRY_UNROLL
          for (int x = 0; x < side; ++x, point += points.stride) {
            hide_from_optimizer(point);
            m[side * y + x] = Bits(load(point));
          }
          F::output(m + side * y, 1);
        }
        SKERRY_UNROLL
        for (int x = 0; x < F::outputs; ++x) {
          F::output(m + x, side);
          float* out = sums.data + (F::outputs * tile + x) * columns + c;
          SKERRY_UNROLL
          for (int y = 0; y < F::outputs; ++y)
            store(out + y * sums.stride, Vec(F::unscaled(m[side * y + x])));
        }
      }
    }
  }

  static constexpr IntegerWinogradKernels kernels = {from_bytes, to_sums};
};

}  // namespace skerry::cpu::SKERRY_ISA
