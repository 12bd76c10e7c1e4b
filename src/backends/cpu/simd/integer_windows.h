#pragma once

// Windows over quantized images.
//
// The depthwise convolution holds whole numbers in float lanes, where sums are exact up to 2^24.
// Winograd's F(2, 3) is exact in integers if the transformed weights are scaled by 4, which the
// output transform divides out again.

#include "backends/cpu/simd/integers.h"
#include "backends/cpu/simd/windows.h"

namespace skerry::cpu::SKERRY_ISA {

template <int Taps, int Stride>
[[gnu::noinline, gnu::flatten]] void depthwise_to_bytes(const WindowLine& line, Rows weights,
                                                        const Requantization& how) {
  const Rescaling& rescaling = how.rescaling;
  const OutputBytes out = how.out;
  const ByteRounder rounded(how.range);
  const Index pixel_bytes = line.pixel_stride * Index{sizeof(float)};
  for (Index c = 0; c < line.channels; c += lanes) {
    const AnyVector part = {line.channels - c};
    const auto* bias = reinterpret_cast<const float*>(rescaling.bias);
    const Vec start = bias != nullptr ? to_floats(IntVec(part.load(bias + c))) : Vec{};
    const Vec scale = part.load(rescaling.scale + c);
    Byte* y = out.data + c;
    for (Index first = 0; first < line.across.out; first += strip) {
      Strip<FullVector> s;
      s.each([=](Vec, int) { return start; });
      const float* in = line.in + first * Stride * line.pixel_stride + c;
      Rows w = {weights.data + c, weights.stride};
      for (Index i = 0; i < line.lines; ++i, in += line.line_stride, w.data += Taps * w.stride) {
        s.add_line<Taps, Stride, true>(reinterpret_cast<std::uintptr_t>(in), pixel_bytes, 0, w);
      }
      const Index count = line.across.out - first;
      SKERRY_UNROLL
      for (int i = 0; i < strip; i += 4) {
        if (i >= count) break;
        const Bytes four = rounded(s.sums[i] * scale, s.sums[i + 1] * scale, s.sums[i + 2] * scale,
                                   s.sums[i + 3] * scale);
        SKERRY_UNROLL
        for (int k = 0; k < 4; ++k, y += out.stride) {
          if (i + k == count) break;
          store_bytes(y, piece_of<QuarterBytes>(four, k), part.count);
        }
      }
    }
  }
}

inline bool depthwise_bytes(const WindowLine& line, Rows weights, const Requantization& how) {
  bool done = false;
  for_constants<4>([&]<int I>(Constant<I>) {
    constexpr int taps = 3 + I / 2 * 2;
    constexpr int stride = 1 + I % 2;
    if (line.across.kernel != taps || line.across.stride != stride || line.across.dilation != 1)
      return;
    depthwise_to_bytes<taps, stride>(line, weights, how);
    done = true;
  });
  return done;
}

[[gnu::flatten]] inline void winograd_from_bytes(const Byte* const* pixels, int zero,
                                                 OutputBytes points, Index channels) {
  const auto transform = [](Shorts* d, int step) {
    const Shorts a = d[0], b = d[step], c = d[2 * step], e = d[3 * step];
    d[0] = a - c;
    d[step] = b + c;
    d[2 * step] = c - b;
    d[3 * step] = b - e;
  };
  for_chunks<2 * lanes>(false, 1, channels, [&](Index, Index c, auto count) {
    Shorts d[16];
    SKERRY_UNROLL
    for (int i = 0; i < 16; ++i) d[i] = to_shorts(load_bytes<HalfBytes>(pixels[i] + c, count));
    SKERRY_UNROLL
    for (int i = 0; i < 4; ++i) transform(d + i, 4);
    SKERRY_UNROLL
    for (int i = 0; i < 4; ++i) transform(d + 4 * i, 1);
    // In all other points, the zero point cancels.
    d[5] -= static_cast<short>(4 * zero);
    SKERRY_UNROLL
    for (int i = 0; i < 16; ++i) store_bytes(points.data + i * points.stride + 2 * c, Bytes(d[i]));
  });
}

[[gnu::flatten]] inline void winograd_to_sums(Rows points, OutputRows sums, Index count,
                                              Index columns) {
  for (Index tile = 0; tile < count; ++tile) {
    for (Index c = 0; c < columns; c += lanes) {
      const auto point = [&](int i) {
        return Bits(load(points.data + i * points.stride + tile * columns + c));
      };
      Bits m[2][4];
      SKERRY_UNROLL
      for (int x = 0; x < 4; ++x) {
        m[0][x] = point(x) + point(4 + x) + point(8 + x);
        m[1][x] = point(4 + x) - point(8 + x) - point(12 + x);
      }
      SKERRY_UNROLL
      for (int y = 0; y < 2; ++y) {
        float* out = sums.data + y * sums.stride + 2 * tile * columns + c;
        store(out, Vec(IntVec(m[y][0] + m[y][1] + m[y][2]) >> 2));
        store(out + columns, Vec(IntVec(m[y][1] - m[y][2] - m[y][3]) >> 2));
      }
    }
  }
}

}  // namespace skerry::cpu::SKERRY_ISA
