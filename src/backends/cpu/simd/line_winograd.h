#pragma once

// The transforms of Winograd's convolution along one axis; conv/line_winograd.cpp has the method.
//
// All windows use the same eight points: 0, ±1/2, ±1, ±2 and infinity. F(m, r) with m + r = 9 then
// has one transform of the input, and only the number of outputs differs.

#include "backends/cpu/simd/elementwise.h"

namespace skerry::cpu::SKERRY_ISA {

[[gnu::flatten]] inline void line_to_points(const float* const* pixels, unsigned padding,
                                            OutputRows points, Index channels, PixelSizes& sizes) {
  // As integers, sizes compare as they do as floats, and NaN is the largest.
  const auto larger = [](Vec a, Vec b) { return IntVec(a) > IntVec(b) ? a : b; };
  Vec most[line_points] = {};
  for_vectors(channels, [&](Index c, auto part) {
    Vec d[line_points];
    SKERRY_UNROLL
    for (int i = 0; i < line_points; ++i) {
      d[i] = part.load(pixels[i] + c);
      most[i] = larger(abs(d[i]), most[i]);
    }
    const auto put = [&](int i, Vec v) { part.store(points.data + i * points.stride + c, v); };
    put(0, fma(d[2] - d[4], splat(5.25F), d[6] - d[0]));
    put(7, fma(d[3] - d[5], splat(5.25F), d[7] - d[1]));

    // The points ±q share their even and odd terms. `sum` and `product` are those of the squares of
    // the two other such points.
    const auto put_both = [&](int i, float q, float sum, float product) {
      const Vec even = fma(d[2], splat(product), fma(d[4], splat(-sum), d[6]));
      const Vec odd = fma(d[1], splat(product), fma(d[3], splat(-sum), d[5]));
      put(i, fma(odd, splat(q), even));
      put(i + 1, fma(odd, splat(-q), even));
    };
    put_both(1, 0.5F, 5, 4);
    put_both(3, 1, 4.25F, 1);
    put_both(5, 2, 1.25F, 0.25F);
  });

  SKERRY_UNROLL
  for (int first = 0; first < line_points; first += lanes) {
    Vec group[lanes];
    Bits bit;
    SKERRY_UNROLL
    for (int i = 0; i < lanes; ++i) {
      group[i] = most[(first + i) % line_points];
      bit[i] = 1U << (first + i) % line_points;
    }
    const Vec size = fold_lanes(group, larger);
    const Vec least = load(sizes.least);
    store(sizes.largest, larger(size, load(sizes.largest)));
    store(sizes.least, (bit & padding) == 0 && size < least ? size : least);
  }
}

[[gnu::flatten]] inline void line_from_points(Rows points, Index side, const Epilogue& epilogue,
                                              OutputRows out, Index count, Index channels) {
  const FusedActivation activation(epilogue.activation);
  const Rows residual = epilogue.residual;
  for (Index c = 0; c < channels; c += lanes) {
    const AnyVector part{channels - c};
    const auto m = [&](int i) { return load(points.data + i * points.stride + c); };
    const Vec bias = epilogue.bias != nullptr ? part.load(epilogue.bias + c) : Vec{};

    // Output i sums each point's value times that point to the power of i. `now` has the terms of
    // ±1/2, ±1 and ±2 for this output, and `next` those for the one after.
    Vec now[] = {m(1) + m(2), m(3) + m(4), m(5) + m(6)};
    Vec next[] = {(m(1) - m(2)) * 0.5F, m(3) - m(4), (m(5) - m(6)) * 2};
    Vec extra = m(0) + bias;
    for (Index i = 0; i < count; ++i) {
      Vec y = (now[0] + now[1]) + (now[2] + extra);
      if (residual.data != nullptr) y += part.load(residual.data + i * residual.stride + c);
      part.store(out.data + i * out.stride + c, activation.in_register(y));

      const Vec later[] = {now[0] * 0.25F, now[1], now[2] * 4};
      SKERRY_UNROLL
      for (int q = 0; q < 3; ++q) {
        now[q] = next[q];
        next[q] = later[q];
      }
      extra = i + 2 == side ? m(7) + bias : bias;
    }
  }
  activation.in_second_pass(out, count, channels);
}

}  // namespace skerry::cpu::SKERRY_ISA
