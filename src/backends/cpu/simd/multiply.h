#pragma once

// The GEMM micro-kernel, which every dense layer uses.
//
// A product is limited by its loads unless each loaded number is used many times. So a tile of sums
// stays in registers, and each step multiplies one element of each row by one row of packed weights
// (Goto and van de Geijn, "Anatomy of High-Performance Matrix Multiplication"). The rows are given
// as pointers, so a convolution needs no im2col copy (Dukhan, "The Indirect Convolution
// Algorithm").
//
// The tile takes nearly all registers. Any other value that the compiler keeps in one through the
// loop spills a sum.

#include "backends/cpu/simd/elementwise.h"

namespace skerry::cpu::SKERRY_ISA {

/// The sums of a tile share the registers with a row of weights and one input. Each row also takes
/// a general register for its pointer, and x86 has too few for more than eight.
constexpr int tile_rows(int vectors, int spare = 0) {
  const int fit = (registers - vectors - 1 - spare) / vectors;
  return fit < 8 ? fit : 8;
}

template <class Rows>
inline Rows from_row(Rows rows, Index first) {
  return {rows.data + first * rows.stride, rows.stride};
}

/// Prefetches a `Lookahead` at an even pace: at most one cache line in each pass of the inner loop.
struct Prefetcher {
  /// Without a lookahead it stays at `idle`, which saves the inner loop a branch.
  Prefetcher(Lookahead range, Index steps, const void* idle)
      : address(reinterpret_cast<std::uintptr_t>(range.bytes > 0 ? range.start : idle)),
        pace(range.bytes > 0 && steps > 0 ? min((range.bytes + steps - 1) / steps, 64) : 0) {}

  void step() {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
    address += pace;
  }

  std::uintptr_t address;
  Index pace;
};

/// Weights of 16 bits, which become floats as they are loaded.
struct Float16 {
  unsigned short bits;
};

struct BFloat16 {
  unsigned short bits;
};

inline Vec load(const Float16* p) { return from_float16(p); }

inline Vec load(const BFloat16* p) { return Vec(from_uint16(p) << 16); }

inline void widen(Storage storage, const void* in, float* out, Index count) {
  for (Index i = 0; i < count; i += lanes) {
    store(out + i, storage == Storage::f16 ? load(static_cast<const Float16*>(in) + i)
                                           : load(static_cast<const BFloat16*>(in) + i));
  }
}

/// Sums in registers: `Height` rows of `Width` vectors.
template <int Height, int Width>
struct Tile {
  /// Only the last vector of a row may be short.
  AnyVector part(int v) const { return {v < Width - 1 ? lanes : last}; }

  template <class Update>
  [[gnu::always_inline]] void each(const Update& update) {
    SKERRY_UNROLL
    for (int r = 0; r < Height; ++r) {
      SKERRY_UNROLL
      for (int v = 0; v < Width; ++v) sums[r][v] = update(sums[r][v], r, v * lanes, part(v));
    }
  }

  /// Adds `rows[r][k] * weights` to each row.
  template <auto dot>
  [[gnu::always_inline]] void step(const float* const (&rows)[Height], Index k,
                                   const auto* weights) {
    Vec w[Width];
    SKERRY_UNROLL
    for (int v = 0; v < Width; ++v) w[v] = load(weights + v * lanes);
    SKERRY_UNROLL
    for (int r = 0; r < Height; ++r) {
      float word;  // A row of bytes may start anywhere
      __builtin_memcpy(&word, reinterpret_cast<const char*>(rows[r] + k), sizeof word);
      const Vec x = splat(word);
      SKERRY_UNROLL
      for (int v = 0; v < Width; ++v) sums[r][v] = dot(x, w[v], sums[r][v]);
    }
  }

  Vec sums[Height][Width];
  Index last;
};

[[gnu::noinline]] inline void apply_gate(const Product& p, Index first, Index rows) {
  const OutputRows out = from_row(p.out, first);
  arithmetic(Arithmetic::multiply, {}, {out.data, out.stride}, from_row(p.epilogue.residual, first),
             out, rows, p.columns);
}

/// Starts a tile's float sums from the bias, and applies the epilogue to them. The version for
/// integers is `IntegerTileEpilogue`.
template <int Width>
class FloatTileEpilogue {
 public:
  static constexpr int most_rows = tile_rows(Width);
  static constexpr bool pairs_steps = false;

  explicit FloatTileEpilogue(const Product& p) : activation_(p.epilogue.activation) {}

  /// `tile` starts at row `first`, and holds the partial sums if there are any.
  template <class Tile>
  [[gnu::always_inline]] static void begin(Tile& tile, const Product& p, Index first) {
    if (p.partial.data == nullptr && p.epilogue.bias != nullptr)
      tile.each([bias = p.epilogue.bias](Vec, int, int c, AnyVector part) {
        return part.load(bias + c);
      });
    prefetch_residual(tile, p, first);
  }

  template <class Tile>
  [[gnu::always_inline]] static void prefetch_residual(Tile& tile, const Product& p, Index first) {
    if (p.epilogue.residual.data != nullptr) {
      tile.each([in = from_row(p.epilogue.residual, first)](Vec sum, int r, int c, AnyVector) {
        __builtin_prefetch(in.data + r * in.stride + c);
        return sum;
      });
    }
  }

  template <class Tile>
  [[gnu::always_inline]] static void end(Tile& tile, const Product& p, Index first) {
    if (Width == 1 && p.epilogue.total != nullptr) {
      Vec total{};
      tile.each([&total](Vec sum, int r, int, AnyVector) {
        total = r == 0 ? sum : total + sum;
        return sum;
      });
      store(p.epilogue.total, load(p.epilogue.total) + total);
    }
    if (p.epilogue.residual.data != nullptr && !p.epilogue.is_gated) {
      tile.each([in = from_row(p.epilogue.residual, first)](Vec sum, int r, int c, AnyVector part) {
        return sum + part.load(in.data + r * in.stride + c);
      });
    }
    FusedActivation(p.epilogue.activation).in_registers([&](auto f) {
      tile.each([f](Vec sum, int, int, AnyVector) { return f(sum); });
    });
    tile.each([out = from_row(p.out, first)](Vec sum, int r, int c, AnyVector part) {
      part.store(out.data + r * out.stride + c, sum);
      return sum;
    });
  }

  /// Applies a costly activation, and a gate. It is called once for many tiles, which hides the
  /// latency of the activation's arithmetic.
  void in_second_pass(const Product& p, Index first, Index rows) const {
    activation_.in_second_pass(from_row(p.out, first), rows, p.columns);
    if (p.epilogue.is_gated) apply_gate(p, first, rows);
  }

 private:
  FusedActivation activation_;
};

/// How many steps one pass of the inner loop takes. With a small tile, the loop's own instructions
/// would slow a single step, above all on a core that runs two threads. With more than two, the
/// prefetches would fall behind.
constexpr int steps_per_pass(int vectors) { return registers <= 16 && vectors > 1 ? 2 : 1; }

/// A pass of a paired product takes three steps, so a few tiles must prefetch twice in each.
inline bool has_few_tiles(const Product& p, int rows) { return p.row_count <= 3 * rows; }

/// A single row is bound by its weights, and the CPU's own prefetcher does not run far enough
/// ahead.
template <int Height, int Vectors, class Weight>
[[gnu::always_inline]] inline void prefetch_weights(const Weight* weights) {
  constexpr int bytes_ahead = 3072;
  SKERRY_UNROLL
  for (unsigned i = 0; Height == 1 && i < Vectors * lanes * sizeof(Weight); i += 64)
    __builtin_prefetch(reinterpret_cast<const char*>(weights) + bytes_ahead + i);
}

template <class Tile, class TileEpilogue>
[[gnu::always_inline]] inline void start_tile(Tile& tile, const Product& p,
                                              const TileEpilogue& epilogue, Index first) {
  if (p.partial.data != nullptr) {
    tile.each([in = from_row(p.partial, first)](Vec, int r, int c, AnyVector) {
      return load(in.data + r * in.stride + c);
    });
  }
  epilogue.begin(tile, p, first);
}

/// Computes the tile that starts at row `first`. `dot` is `fma`, or the multiply-add for another
/// type of element.
template <auto dot, int Height, int Width, class Weight, class TileEpilogue>
[[gnu::always_inline]] inline void multiply_tile(const Product& p, const TileEpilogue& epilogue,
                                                 Index first, Prefetcher (&ahead)[2]) {
  Tile<Height, Width> tile{.last = p.columns - (Width - 1) * lanes};
  start_tile(tile, p, epilogue, first);

  const float* rows[Height];
  SKERRY_UNROLL
  for (int r = 0; r < Height; ++r) rows[r] = p.rows[first + r];
  const auto* weights = reinterpret_cast<const Weight*>(p.panel);
  auto [one, other] = ahead;
  for (const Run* run = p.runs; run != p.runs + p.run_count; ++run) {
    Index k = p.shift + run->offset;
    const Index end = k + run->length;
    constexpr int steps = TileEpilogue::pairs_steps ? 1 : steps_per_pass(Width);
    if constexpr (TileEpilogue::pairs_steps) {
      const bool hurries = has_few_tiles(p, TileEpilogue::most_rows);
      for (const Index stop = p.balance.rows->is_paired ? end : k; k < stop;
           k += 3, weights += 3 * Width * lanes) {
        one.step();
        other.step();
        if (hurries) {
          one.step();
          other.step();
        }
        prefetch_weights<Height, 3 * Width>(weights);
        TileEpilogue::triple_step(tile, rows, k, weights);
      }
    }
    for (; k + steps <= end; k += steps, weights += steps * Width * lanes) {
      // A narrow tile has no load slots to spare.
      one.step();
      if constexpr (Width > 1) other.step();
      if constexpr (sizeof(Weight) < sizeof(float))
        prefetch_weights<Height, steps * Width>(weights);
      SKERRY_UNROLL
      for (int i = 0; i < steps; ++i)
        tile.template step<dot>(rows, k + i, weights + i * Width * lanes);
    }
    if (steps > 1 && k < end) {
      tile.template step<dot>(rows, k, weights);
      weights += Width * lanes;
    }
  }
  ahead[0].address = one.address;
  ahead[1].address = other.address;
  epilogue.end(tile, p, first);
}

template <auto dot, template <int> class TileEpilogue, int Height, int Width, class Weight = float>
[[gnu::noinline]] void multiply_tiles(const Product& product, Index first, Index end,
                                      Prefetcher (&ahead)[2]) {
  const TileEpilogue<Width> epilogue(product);
  for (Index done = first; first < end;) {
    const Product* p = &product;
    hide_from_optimizer(p);
    multiply_tile<dot, Height, Width, Weight>(*p, epilogue, first, ahead);
    first += Height;
    if ((first - done) * Width < 64 && first < end) continue;
    epilogue.in_second_pass(*p, done, first - done);
    done = first;
  }
}

template <auto dot, template <int> class TileEpilogue, int Width, bool HasAllHeights>
void multiply_panel(const Product& p) {
  constexpr int tallest = TileEpilogue<Width>::most_rows;
  const Index tiles = (p.row_count + tallest - 1) / tallest;
  constexpr int pass = TileEpilogue<Width>::pairs_steps ? 3 : steps_per_pass(Width);
  Index steps = 0;
  for (Index i = 0; i < p.run_count; ++i) steps += tiles * (p.runs[i].length / pass);
  if (TileEpilogue<Width>::pairs_steps && has_few_tiles(p, tallest)) steps *= 2;
  // A single tile is bound by its weights, which arrive fastest as one stream.
  if (p.row_count <= 2) steps = 0;
  Prefetcher ahead[2] = {{p.lookahead[0], steps, p.panel}, {p.lookahead[1], steps, p.panel}};

  // The heights of the tiles differ by at most one, since a very short tile has too few sums to
  // hide the latency of a multiply-add. Narrow panels mostly have many rows. To keep the library
  // small, they make up a height that they lack from lower ones.
  const Index shortest = p.row_count / tiles;
  const Index split = p.row_count % tiles * (shortest + 1);
  Index first = 0;
  for_constants<tallest>([&]<int I>(Constant<I>) {
    constexpr int height = tallest - I;
    if constexpr (HasAllHeights || I == 0 || (height & (height - 1)) == 0) {
      Index end = p.row_count - (p.row_count - first) % height;
      if (HasAllHeights) end = height > shortest + 1 ? first : height > shortest ? split : end;
      if (end > first) multiply_tiles<dot, TileEpilogue, height, Width>(p, first, end, ahead);
      first = end;
    }
  });
}

template <auto dot, template <int> class TileEpilogue = FloatTileEpilogue,
          int Widest = panel_vectors>
void multiply(const Product& p) {
  for_constants<Widest>([&]<int I>(Constant<I>) {
    if ((p.columns - 1) / lanes == I)
      multiply_panel<dot, TileEpilogue, I + 1, I + 1 == Widest && !is_fallback>(p);
  });
}

/// `multiply` for floats, whose weights may be stored in 16 bits.
template <template <int> class TileEpilogue, int Widest>
void multiply_floats(const Product& p) {
  if (p.storage == Storage::f32) return multiply<fma, TileEpilogue, Widest>(p);
  Prefetcher idle[2] = {{{}, 0, p.panel}, {{}, 0, p.panel}};
  (p.storage == Storage::f16
       ? multiply_tiles<fma, TileEpilogue, 1, Widest, Float16>
       : multiply_tiles<fma, TileEpilogue, 1, Widest, BFloat16>)(p, 0, p.row_count, idle);
}

#ifdef SKERRY_HAS_BF16
inline void to_bf16(Rows in, OutputRows out, Index rows, Index columns) {
  for (Index r = 0; r < rows; ++r) {
    const float* x = in.data + r * in.stride;
    for_vectors((columns + 1) / 2, [=](Index c, auto part) {
      const Index rest = columns - 2 * c;
      const Vec high = rest > lanes ? AnyVector{rest - lanes}.load(x + 2 * c + lanes) : Vec{};
      part.store(out.data + r * out.stride + c, bf16_pairs(AnyVector{rest}.load(x + 2 * c), high));
    });
  }
}
#endif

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

}  // namespace skerry::cpu::SKERRY_ISA
