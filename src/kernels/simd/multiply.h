#pragma once

// The micro-kernel under every dense layer.

#include "kernels/simd/elementwise.h"

namespace skerry::kernels::SKERRY_ISA {

/// The sums of a tile share the registers with a row of weights and one input. Each row also takes
/// a general register for its pointer, and x86 has too few for more than eight.
constexpr int tile_rows(int vectors) {
  const int fit = (registers - vectors - 1) / vectors;
  return fit < 8 ? fit : 8;
}

/// Where a product's prefetching has got to, and how far it goes with each step of the sum.
struct Prefetcher {
  std::uintptr_t address;
  Index pace;
};

inline void prefetch_to_l2(std::uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0,
                     2);  // NOLINT(performance-no-int-to-ptr)
}

/// Calls `body(row, vector, offset, part)` for each vector of a tile.
template <int Height, int Width, class Body>
[[gnu::always_inline]] inline void for_tile(Index columns, const Body& body) {
  const auto each = [&](auto last) {
    unroll<Height>([&](int r) {
      unroll<Width - 1>([&](int v) { body(r, v, v * lanes, Whole{}); });
      body(r, Width - 1, (Width - 1) * lanes, last);
    });
  };
  columns == Width* lanes ? each(Whole{}) : each(Tail{columns - (Width - 1) * lanes});
}

template <int Height, int Width>
[[gnu::flatten, gnu::noinline]] void multiply_tile(const Product& p, Index first,
                                                   Prefetcher& ahead) {
  const Epilogue& epilogue = p.epilogue;
  Vec sums[Height][Width];
  if (const Rows from = p.partial; from.data != nullptr) {
    for_tile<Height, Width>(p.columns, [&](int r, int v, Index c, auto part) {
      sums[r][v] = part.load(from.data + (first + r) * from.stride + c);
    });
  } else {
    for_tile<1, Width>(p.columns, [&](int, int v, Index c, auto part) {
      const Vec bias = epilogue.bias != nullptr ? part.load(epilogue.bias + c) : Vec{};
      unroll<Height>([&](int r) { sums[r][v] = bias; });
    });
  }
  const Rows residual = epilogue.residual;
  if (residual.data != nullptr) {
    for_tile<Height, Width>(Width * lanes, [&](int r, int, Index c, auto) {
      __builtin_prefetch(residual.data + (first + r) * residual.stride + c);
    });
  }

  const float* weights = p.panel;
  auto [address, pace] = ahead;
  for (const Run* run = p.runs; run != p.runs + p.run_count; ++run) {
    const float* rows[Height];
    unroll<Height>(
        [&](int r) { rows[r] = p.rows[first + r] + p.shift + run->offset + run->length; });
    for (Index k = -run->length; k < 0; ++k, weights += Width * lanes, address += pace) {
      Vec w[Width];
      unroll<Width>([&](int v) { w[v] = load(weights + v * lanes); });
      prefetch_to_l2(address);
      if constexpr (sizeof w > 128) prefetch_to_l2(address + 64);
      unroll<Height>([&](int r) {
        const Vec x = splat(rows[r][k]);
        unroll<Width>([&](int v) { sums[r][v] = fma(x, w[v], sums[r][v]); });
      });
    }
  }
  ahead.address = address;

  if (residual.data != nullptr) {
    for_tile<Height, Width>(p.columns, [&](int r, int v, Index c, auto part) {
      sums[r][v] += part.load(residual.data + (first + r) * residual.stride + c);
    });
  }
  if (const Finisher finisher(epilogue.activation); finisher.clamps()) {
    const Vec low = finisher.low();
    const Vec high = finisher.high();
    for_tile<Height, Width>(Width * lanes, [&](int r, int v, Index, auto) {
      sums[r][v] = clamp(sums[r][v], low, high);
    });
  }
  const OutputRows out = p.out;
  for_tile<Height, Width>(p.columns, [&](int r, int v, Index c, auto part) {
    part.store(out.data + (first + r) * out.stride + c, sums[r][v]);
  });
}

template <int Width>
void multiply_panel(const Product& p) {
  constexpr int tallest = tile_rows(Width);
  Index depth = 0;
  for (Index i = 0; i < p.run_count; ++i) depth += p.runs[i].length;
  const Index tiles = (p.row_count + tallest - 1) / tallest;

  // Without a lookahead, it stays on memory that is in use anyway.
  const Index fastest = Width * sizeof(Vec) > 128 ? 128 : 64;
  const void* start = p.lookahead.bytes > 0 ? p.lookahead.start : p.panel;
  const Index steps = most(tiles * depth, 1);
  Prefetcher ahead{reinterpret_cast<std::uintptr_t>(start),
                   least((p.lookahead.bytes + steps - 1) / steps, fastest)};

  const Finisher finisher(p.epilogue.activation);
  // Tiles differ by one row at most, since a very short one would wait on its few sums.
  const Index shortest = p.row_count / tiles;
  const Index taller = p.row_count % tiles;
  for (Index tile = 0, first = 0; tile < tiles; ++tile) {
    const Index height = shortest + (tile < taller ? 1 : 0);
    unroll<tallest>([&]<int I>(Constant<I>) {
      if (height == I + 1) multiply_tile<I + 1, Width>(p, first, ahead);
    });
    finisher.afterwards({p.out.data + first * p.out.stride, p.out.stride}, height, p.columns);
    first += height;
  }
}

inline void multiply(const Product& p) {
  unroll<panel_vectors>([&]<int I>(Constant<I>) {
    if ((p.columns - 1) / lanes == I) multiply_panel<I + 1>(p);
  });
}

inline Index spin_macs(Index rounds) {
  constexpr int chains = registers * 3 / 4;
  const volatile float one = 1;
  const Vec x = splat(one);
  Vec sums[chains];
  unroll<chains>([&](int i) { sums[i] = splat(one); });
  for (Index round = 0; round < rounds; ++round) {
    unroll<chains>([&](int i) { sums[i] = fma(sums[i], x, x); });
  }
  unroll<chains>([&](int i) { [[maybe_unused]] const volatile Vec used = sums[i]; });
  return rounds * chains * lanes;
}

}  // namespace skerry::kernels::SKERRY_ISA
