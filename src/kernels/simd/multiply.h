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

/// Sums in registers: `Height` rows of `Width` vectors.
template <int Height, int Width>
struct Tile {
  /// Only the last vector of a row may be short.
  Part part(int v) const { return {v < Width - 1 ? lanes : last}; }

  template <class Update>
  [[gnu::always_inline]] void each(const Update& update) {
    SKERRY_UNROLL
    for (int r = 0; r < Height; ++r) {
      SKERRY_UNROLL
      for (int v = 0; v < Width; ++v) sums[r][v] = update(sums[r][v], r, v * lanes, part(v));
    }
  }

  /// Adds `rows[r][k] * weights` to each row.
  [[gnu::always_inline]] void step(const float* const (&rows)[Height], Index k,
                                   const float* weights) {
    Vec w[Width];
    SKERRY_UNROLL
    for (int v = 0; v < Width; ++v) w[v] = load(weights + v * lanes);
    SKERRY_UNROLL
    for (int r = 0; r < Height; ++r) {
      const Vec x = splat(rows[r][k]);
      SKERRY_UNROLL
      for (int v = 0; v < Width; ++v) sums[r][v] = fma(x, w[v], sums[r][v]);
    }
  }

  Vec sums[Height][Width];
  Index last;
};

template <int Height, int Width>
[[gnu::noinline]] void multiply_tile(const Product& p, Index first, Prefetcher& ahead) {
  const auto from_first = [first](Rows rows) {
    return Rows{rows.data + first * rows.stride, rows.stride};
  };
  Tile<Height, Width> tile{.last = p.columns - (Width - 1) * lanes};
  if (p.partial.data != nullptr) {
    tile.each([in = from_first(p.partial)](Vec, int r, int c, Part) {
      return load(in.data + r * in.stride + c);
    });
  } else if (p.epilogue.bias != nullptr) {
    tile.each([bias = p.epilogue.bias](Vec, int, int c, Part part) { return part.load(bias + c); });
  }
  if (p.epilogue.residual.data != nullptr) {
    tile.each([in = from_first(p.epilogue.residual)](Vec sum, int r, int c, Part) {
      __builtin_prefetch(in.data + r * in.stride + c);
      return sum;
    });
  }

  const float* weights = p.panel;
  auto [address, pace] = ahead;
  for (const Run* run = p.runs; run != p.runs + p.run_count; ++run) {
    const float* rows[Height];
    SKERRY_UNROLL
    for (int r = 0; r < Height; ++r)
      rows[r] = p.rows[first + r] + p.shift + run->offset + run->length;
    for (Index k = -run->length; k < 0; ++k, weights += Width * lanes, address += pace) {
      prefetch_to_l2(address);
      if constexpr (Width * sizeof(Vec) > 128) prefetch_to_l2(address + 64);
      tile.step(rows, k, weights);
    }
  }
  ahead.address = address;

  if (p.epilogue.residual.data != nullptr) {
    tile.each([in = from_first(p.epilogue.residual)](Vec sum, int r, int c, Part part) {
      return sum + part.load(in.data + r * in.stride + c);
    });
  }
  if (const Finisher finisher(p.epilogue.activation); finisher.clamps()) {
    tile.each([low = finisher.low(), high = finisher.high()](Vec sum, int, int, Part) {
      return clamp(sum, low, high);
    });
  }
  tile.each([out = p.out.data + first * p.out.stride, stride = p.out.stride](Vec sum, int r, int c,
                                                                             Part part) {
    part.store(out + r * stride + c, sum);
    return sum;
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
    for_constants<tallest>([&]<int I>(Constant<I>) {
      if (height == I + 1) multiply_tile<I + 1, Width>(p, first, ahead);
    });
    finisher.afterwards({p.out.data + first * p.out.stride, p.out.stride}, height, p.columns);
    first += height;
  }
}

inline void multiply(const Product& p) {
  for_constants<panel_vectors>([&]<int I>(Constant<I>) {
    if ((p.columns - 1) / lanes == I) multiply_panel<I + 1>(p);
  });
}

inline Index spin_macs(Index rounds) {
  constexpr int chains = registers * 3 / 4;
  const volatile float one = 1;
  const Vec x = splat(one);
  Vec sums[chains];
  SKERRY_UNROLL
  for (int i = 0; i < chains; ++i) sums[i] = splat(one);
  for (Index round = 0; round < rounds; ++round) {
    SKERRY_UNROLL
    for (int i = 0; i < chains; ++i) sums[i] = fma(sums[i], x, x);
  }
  SKERRY_UNROLL
  for (int i = 0; i < chains; ++i) {
    [[maybe_unused]] const volatile Vec used = sums[i];
  }
  return rounds * chains * lanes;
}

}  // namespace skerry::kernels::SKERRY_ISA
