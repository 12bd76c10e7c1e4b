#pragma once

// The transforms of Winograd's convolution (Lavin and Gray, "Fast Algorithms for Convolutional
// Neural Networks").
//
// F(m, 3) computes m x m outputs of a 3x3 window with (m + 2)² multiplications in place of 9m².
// Each transform is written for one axis, and applied to both.
//
// The transforms mix all pixels of a tile, so a NaN or a huge value would reach outputs whose
// window does not hold it. `input` measures each tile, and the caller sums a suspect one with
// `direct`.

#include "backends/cpu/simd/elementwise.h"

namespace skerry::cpu::SKERRY_ISA {

template <int N>
struct Line {
  Vec v[N];
};

/// F(2, 3), at the points 0, 1, -1 and infinity.
struct Winograd2 {
  static constexpr int outputs = 2;

  static Line<4> weights(const Vec (&g)[3]) {
    const Vec even = g[0] + g[2];
    return {g[0], (even + g[1]) * 0.5F, (even - g[1]) * 0.5F, g[2]};
  }

  /// The reverse of `weights`.
  static Line<3> taps(const Vec (&u)[4]) { return {u[0], u[1] - u[2], u[3]}; }

  static Line<4> input(const Vec (&d)[4]) {
    return {d[0] - d[2], d[1] + d[2], d[2] - d[1], d[3] - d[1]};
  }

  static Line<2> output(const Vec (&m)[4]) { return {m[0] + m[1] + m[2], m[1] - m[2] + m[3]}; }
};

/// F(4, 3), at the points 0, ±a, ±b and infinity. These have half the error of the usual ±1 and ±2.
struct Winograd4 {
  static constexpr int outputs = 4;
  static constexpr float a = 0.707106781F;
  static constexpr float b = 1.414213562F;

  /// `x * factor + y`
  static Vec mix(Vec x, float factor, Vec y) { return fma(x, splat(factor), y); }

  static Line<6> weights(const Vec (&g)[3]) {
    const Vec at_a = mix(g[2], 0.5F, g[0]);
    const Vec at_b = mix(g[2], 2, g[0]);
    return {g[0],
            mix(g[1], a, at_a) * (-2.0F / 3),
            mix(g[1], -a, at_a) * (-2.0F / 3),
            mix(g[1], b, at_b) * (1.0F / 6),
            mix(g[1], -b, at_b) * (1.0F / 6),
            g[2]};
  }

  static Line<3> taps(const Vec (&u)[6]) { return {u[0], (u[2] - u[1]) * (0.75F / a), u[5]}; }

  static Line<6> input(const Vec (&d)[6]) {
    const Vec even_a = mix(d[2], -2, d[4]);
    const Vec odd_a = mix(d[1], -2, d[3]);
    const Vec even_b = mix(d[2], -0.5F, d[4]);
    const Vec odd_b = mix(d[1], -0.5F, d[3]);
    return {mix(d[2], -2.5F, d[0] + d[4]), mix(odd_a, a, even_a),  mix(odd_a, -a, even_a),
            mix(odd_b, b, even_b),         mix(odd_b, -b, even_b), mix(d[3], -2.5F, d[1] + d[5])};
  }

  static Line<4> output(const Vec (&m)[6]) {
    const Vec even_a = m[1] + m[2];
    const Vec odd_a = m[1] - m[2];
    const Vec even_b = m[3] + m[4];
    const Vec odd_b = m[3] - m[4];
    return {m[0] + even_a + even_b, mix(odd_a, a, odd_b * b), mix(even_a, 0.5F, even_b + even_b),
            mix(odd_a, a / 2, mix(odd_b, b * 2, m[5]))};
  }

  /// The transposes of `output` and `weights`, which the weights' gradient takes.
  static Line<6> output_transposed(const Vec (&y)[4]) {
    const Vec even_a = mix(y[2], 0.5F, y[0]);
    const Vec odd_a = mix(y[3], 0.5F, y[1]);
    const Vec even_b = mix(y[2], 2, y[0]);
    const Vec odd_b = mix(y[3], 2, y[1]);
    return {y[0],
            mix(odd_a, a, even_a),
            mix(odd_a, -a, even_a),
            mix(odd_b, b, even_b),
            mix(odd_b, -b, even_b),
            y[3]};
  }

  static Line<3> weights_transposed(const Vec (&u)[6]) {
    const Vec even_a = (u[1] + u[2]) * (-2.0F / 3);
    const Vec even_b = (u[3] + u[4]) * (1.0F / 6);
    return {u[0] + even_a + even_b, mix(u[2] - u[1], a * 2 / 3, (u[3] - u[4]) * (b / 6)),
            mix(even_a, 0.5F, mix(even_b, 2, u[5]))};
  }
};

/// Calls `body(i)` for each `i` below `N`.
template <int N, bool Unrolled, class Body>
[[gnu::always_inline]] inline void repeat(const Body& body) {
  if constexpr (Unrolled) {
    SKERRY_UNROLL
    for (int i = 0; i < N; ++i) body(i);
  } else {
#pragma GCC unroll 1
    for (int i = 0; i < N; ++i) body(i);
  }
}

/// Only the common case is worth its size unrolled.
template <class Lanes>
inline constexpr bool is_common = std::is_same_v<Lanes, FullVector> && !is_fallback;

/// Applies `transform` down the columns of a square that `get(y, x)` reads, then along its lines,
/// and hands each result to `put(y, x, value)`.
template <int In, int Out, Line<Out> (*transform)(const Vec (&)[In]), bool Unrolled = false,
          class Get, class Put>
inline void transform_square(const Get& get, const Put& put) {
  Vec halfway[Out][In];
  repeat<In, Unrolled>([&](int x) {
    Vec column[In];
    SKERRY_UNROLL
    for (int y = 0; y < In; ++y) column[y] = get(y, x);
    const Line<Out> result = transform(column);
    SKERRY_UNROLL
    for (int y = 0; y < Out; ++y) halfway[y][x] = result.v[y];
  });
  repeat<Out, Unrolled>([&](int y) {
    const Line<Out> result = transform(halfway[y]);
    SKERRY_UNROLL
    for (int x = 0; x < Out; ++x) put(y, x, result.v[x]);
  });
}

template <class F>
struct Winograd {
  static constexpr int side = F::outputs + 2;

  [[gnu::flatten]] static void weights(Rows taps, OutputRows points, Index count) {
    for (Index c = 0; c < count; c += lanes) {
      transform_square<3, side, F::weights, !is_fallback>(
          [&](int y, int x) { return load(taps.data + (y * 3 + x) * taps.stride + c); },
          [&](int y, int x, Vec v) { store(points.data + (y * side + x) * points.stride + c, v); });
    }
  }

  /// Chooses a few points that together depend on every pixel that could spoil another window.
  /// Along an axis, point 1 depends on all pixels but the two at the ends, and the end points
  /// depend on those. So five points cover all but the corners, and a corner reaches only its own
  /// window. A sixth point sees the pixels that cancel in the inner one.
  static constexpr bool counts_for_energy(int y, int x) {
    const auto is_end = [](int i) { return i == 0 || i == side - 1; };
    return y == 1 ? x == 1 || x == side / 2 || is_end(x) : x == 1 && is_end(y);
  }

  [[gnu::flatten]] static float input(const float* const* pixels, OutputRows points,
                                      Index channels) {
    Vec energy{};
    for_vectors(channels, [&]<class Lanes>(Index c, Lanes part) {
      float* point = points.data + c;
      transform_square<side, side, F::input, is_common<Lanes>>(
          [&](int y, int x) { return part.load(pixels[y * side + x] + c); },
          [&](int y, int x, Vec v) {
            part.store(point + (y * side + x) * points.stride, v);
            if (counts_for_energy(y, x)) energy = fma(v, v, energy);
          });
    });
    return sum_of_lanes(energy);
  }

  [[gnu::flatten]] static void output(Rows points, const Epilogue& epilogue, OutputRows out,
                                      const TilePixels& tile, Index channels) {
    const FusedActivation activation(epilogue.activation);
    const TilePixels t = tile;
    const Rows residual = epilogue.residual;
    for_vectors(channels, [&]<class Lanes>(Index c, Lanes part) {
      const Vec bias = epilogue.bias != nullptr ? part.load(epilogue.bias + c) : Vec{};
      transform_square<side, F::outputs, F::output, is_common<Lanes>>(
          [&](int y, int x) { return part.load(points.data + (y * side + x) * points.stride + c); },
          [&](int y, int x, Vec v) {
            if (y >= t.height || x >= t.width) return;
            v += bias;
            if (residual.data != nullptr)
              v += part.load(residual.data + (y * t.down + x * t.across) * residual.stride + c);
            part.store(out.data + (y * t.down + x * t.across) * out.stride + c,
                       activation.in_register(v));
          });
    });
  }

  /// Adds up the smallest window of each channel, which is a lower bound for every window. The
  /// first vector of channels usually reaches `bound`.
  [[gnu::flatten]] static bool windows_reach(const float* const* pixels, const TilePixels& t,
                                             Index channels, float bound) {
    float sure = 0;
    for (Index c = 0; c < channels && sure < bound; c += lanes) {
      const AnyVector part{channels - c};
      Vec weakest = splat(infinity);
      transform_square<side, F::outputs, sums_of_three, (registers > 16)>(
          [&](int y, int x) {
            const Vec pixel = part.load(pixels[y * side + x] + c);
            return pixel * pixel;
          },
          [&](int y, int x, Vec window) {
            if (y < t.height && x < t.width) weakest = at_most(window, weakest);
          });
      sure += sum_of_lanes(weakest);
    }
    return sure >= bound;
  }

  static Line<F::outputs> sums_of_three(const Vec (&d)[side]) {
    Line<F::outputs> sums;
    SKERRY_UNROLL
    for (int i = 0; i < F::outputs; ++i) sums.v[i] = d[i] + d[i + 1] + d[i + 2];
    return sums;
  }

  /// The taps are worked out again from the points, so the layer keeps no second copy of them.
  [[gnu::flatten]] static void direct(const float* const* pixels, Index depth, Rows weights,
                                      const Epilogue& epilogue, OutputRows out, const TilePixels& t,
                                      Index channels) {
    const Index pitch = (channels + lanes - 1) / lanes * lanes;
    const Rows residual = epilogue.residual;
    for (Index c = 0; c < channels; c += lanes) {
      Vec sums[F::outputs * F::outputs] = {};
      for (Index k = 0; k < depth; ++k) {
        const float* points = weights.data + k * pitch + c;
        Vec taps[3][3];
        transform_square<side, 3, F::taps>(
            [&](int y, int x) { return load(points + (y * side + x) * weights.stride); },
            [&](int y, int x, Vec tap) { taps[y][x] = tap; });
        for_constants<side * side>([&]<int Pixel>(Constant<Pixel>) {
          const Vec value = splat(pixels[Pixel][k]);
          SKERRY_UNROLL
          for (int tap = 0; tap < 9; ++tap) {
            const int y = Pixel / side - tap / 3;
            const int x = Pixel % side - tap % 3;
            if (y < 0 || y >= F::outputs || x < 0 || x >= F::outputs) continue;
            Vec& sum = sums[y * F::outputs + x];
            sum = fma(value, taps[tap / 3][tap % 3], sum);
          }
        });
      }
      const AnyVector part{channels - c};
      for (Index y = 0; y < t.height; ++y) {
        for (Index x = 0; x < t.width; ++x) {
          const Index pixel = y * t.down + x * t.across;
          Vec v = sums[y * F::outputs + x];
          if (epilogue.bias != nullptr) v += part.load(epilogue.bias + c);
          if (residual.data != nullptr) v += part.load(residual.data + pixel * residual.stride + c);
          part.store(out.data + pixel * out.stride + c,
                     FusedActivation(epilogue.activation).in_register(v));
        }
      }
    }
  }

  static void finish(const Activation& f, OutputRows out, const TilePixels& t, Index channels) {
    for (Index y = 0; y < t.height; ++y) {
      FusedActivation(f).in_second_pass({out.data + y * t.down * out.stride, t.across * out.stride},
                                        t.width, channels);
    }
  }

  static constexpr WinogradKernels kernels = {weights,       input,  output,
                                              windows_reach, direct, finish};
};

[[gnu::flatten]] inline void to_winograd_points(const float* const* pixels, OutputRows points,
                                                Index channels) {
  for_vectors(channels, [&]<class Lanes>(Index c, Lanes part) {
    transform_square<4, 6, Winograd4::output_transposed, is_common<Lanes>>(
        [&](int y, int x) { return part.load(pixels[y * 4 + x] + c); },
        [&](int y, int x, Vec v) { part.store(points.data + (y * 6 + x) * points.stride + c, v); });
  });
}

[[gnu::flatten]] inline void to_winograd_taps(Rows points, bool adds, OutputRows taps,
                                              Index channels) {
  for (Index c = 0; c < channels; c += lanes) {
    const AnyVector part{channels - c};
    transform_square<6, 3, Winograd4::weights_transposed>(
        [&](int y, int x) { return load(points.data + (y * 6 + x) * points.stride + c); },
        [&](int y, int x, Vec v) {
          float* tap = taps.data + (y * 3 + x) * taps.stride + c;
          part.store(tap, adds ? v + part.load(tap) : v);
        });
  }
}

}  // namespace skerry::cpu::SKERRY_ISA
