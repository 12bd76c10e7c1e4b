#pragma once

// A depthwise convolution of bytes. It holds whole numbers in float lanes, where sums are exact up
// to 2^24.

#include "backends/cpu/simd/integer/integers.h"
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

}  // namespace skerry::cpu::SKERRY_ISA
