#pragma once

// The GEMM micro-kernel for Arm's i8mm, whose instruction multiplies two rows of eight bytes by two
// columns: twice the work of a dot product. A vector of its sums is a square of two rows and two
// columns. So a tile is shuffled into squares before its loop, and back into rows for the epilogue.

#include "backends/cpu/simd/integer/integer_products.h"

namespace skerry::cpu::SKERRY_ISA {

/// The usual epilogue. Its type chooses the `multiply_tile` below over that of multiply.h.
template <int Width>
struct OctetTileEpilogue : IntegerTileEpilogue<Width> {
  using IntegerTileEpilogue<Width>::IntegerTileEpilogue;
};

/// Turns two rows of four sums into two squares, or the reverse.
[[gnu::always_inline]] inline void swap_corners(Vec& a, Vec& b) {
  const Vec left = shuffle<half_of_blocks<2, false>>(a, b);
  b = shuffle<half_of_blocks<2, true>>(a, b);
  a = left;
}

template <auto dot, int Height, int Width, class Weight>
[[gnu::always_inline]] inline void multiply_tile(const Product& p,
                                                 const OctetTileEpilogue<Width>& epilogue,
                                                 Index first, Prefetcher (&ahead)[2]) {
  Tile<Height, Width> tile{.last = p.columns - (Width - 1) * lanes};
  start_tile(tile, p, epilogue, first);

  // An odd last row is taken twice.
  constexpr int height = Height + Height % 2;
  const float* rows[height];
  Tile<height, Width> squares;
  SKERRY_UNROLL
  for (int r = 0; r < height; ++r) rows[r] = p.rows[first + min(r, Height - 1)];
  squares.each(
      [&](Vec, int r, int c, AnyVector) { return tile.sums[min(r, Height - 1)][c / lanes]; });
  const auto swap_all = [&]() __attribute__((always_inline)) {
    SKERRY_UNROLL
    for (int i = 0; i < height / 2 * Width; ++i)
      swap_corners(squares.sums[i / Width * 2][i % Width],
                   squares.sums[i / Width * 2 + 1][i % Width]);
  };
  swap_all();

  const float* weights = p.panel;
  auto [one, other] = ahead;
  // The pace was set for single steps.
  one.pace = min(2 * one.pace, 64);
  other.pace = min(2 * other.pace, 64);
  for (const Run* run = p.runs; run != p.runs + p.run_count; ++run) {
    for (Index k = p.shift + run->offset, end = k + run->length; k < end; k += 2) {
      one.step();
      other.step();
      Vec x[height / 2];
      SKERRY_UNROLL
      for (int r = 0; r < height; r += 2) x[r / 2] = load_octets(rows[r] + k, rows[r + 1] + k);
      SKERRY_UNROLL
      for (int i = 0; i < 2 * Width; ++i, weights += lanes) {
        const Vec w = load(weights);
        SKERRY_UNROLL
        for (int r = 0; r < height; r += 2) {
          Vec& sum = squares.sums[r + i % 2][i / 2];
          sum = dot(x[r / 2], w, sum);
        }
      }
    }
  }
  ahead[0].address = one.address;
  ahead[1].address = other.address;

  swap_all();
  tile.each([&](Vec, int r, int c, AnyVector) { return squares.sums[r][c / lanes]; });
  epilogue.end(tile, p, first);
}

}  // namespace skerry::cpu::SKERRY_ISA
