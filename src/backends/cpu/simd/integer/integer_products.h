#pragma once

// The GEMM micro-kernel for integers. It is the float one of multiply.h with another multiply-add,
// which takes each 32-bit lane as four bytes or two int16 numbers. The sums are requantized to
// bytes while they are still in registers.

#include "backends/cpu/simd/integer/integers.h"
#include "backends/cpu/simd/multiply.h"

namespace skerry::cpu::SKERRY_ISA {

#ifdef SKERRY_MASKED_BYTES
inline constexpr bool stores_any_count = true;
#else
inline constexpr bool stores_any_count = false;
#endif

inline OutputRows as_floats(OutputBytes out) {
  return {reinterpret_cast<float*>(out.data), out.stride / Index{sizeof(float)}};
}

[[gnu::noinline]] inline void finish_floats(const Epilogue& epilogue, OutputRows all, Index first,
                                            Index rows, Index columns) {
  const Activation& f = epilogue.activation;
  const OutputRows out = from_row(all, first);
  if (epilogue.residual.data != nullptr) {
    arithmetic(Arithmetic::add, f, {out.data, out.stride}, from_row(epilogue.residual, first), out,
               rows, columns);
  } else if (f.kind != Activation::Kind::none) {
    activate(f, {out.data, out.stride}, out, rows, columns);
  }
}

/// Starts a tile's integer sums from the bias, and requantizes them; compare `FloatTileEpilogue`.
/// It stores floats only in whole vectors, and unless `stores_any_count` also bytes.
template <int Width>
class IntegerTileEpilogue {
 public:
  /// Some products take three instructions, and so two more registers. Without dot instructions,
  /// the arithmetic takes so long that taller tiles would add only code.
#ifdef SKERRY_EMULATES_DOTS
  static constexpr int most_rows = 3;
#else
  static constexpr int most_rows = tile_rows(Width, 2);
#endif
  static constexpr bool pairs_steps = false;

  [[gnu::noinline]] explicit IntegerTileEpilogue(const Product& p)
      : rounded_(p.requantization != nullptr ? p.requantization->range : ByteRange{}) {
    for (int v = 0; v < Width; ++v) {
      columns_[v] =
          Rescaler(p.requantization != nullptr ? p.requantization->rescaling : Rescaling{},
                   Index{v} * lanes, p.columns);
    }
  }

  template <class Tile>
  [[gnu::always_inline]] void begin(Tile& tile, const Product& p, Index /*first*/) const {
    const Rescaler* columns = in_memory().columns_;
    if (p.partial.data == nullptr)
      return tile.each([=](Vec, int, int c, AnyVector) { return Vec(columns[c / lanes].start); });
    tile.each(
        [=](Vec sum, int, int c, AnyVector) { return Vec(Bits(sum) + columns[c / lanes].start); });
  }

  template <class Tile>
  [[gnu::always_inline]] void end(Tile& tile, const Product& p, Index first) const {
    OutputRows out = p.out;
    if (const Requantization* how = p.requantization) {
      const IntegerTileEpilogue& self = in_memory();
      tile.each([&](Vec sum, int, int c, AnyVector) {
        return self.columns_[c / lanes].template scaled<false>(IntVec(sum));
      });
      if (how->rescaling.shift != nullptr)
        tile.each(
            [&](Vec sum, int, int c, AnyVector) { return sum + self.columns_[c / lanes].shift; });
      if (how->floats == nullptr) {
        return store_rows(tile.sums, self.rounded_, from_row(how->out, first),
                          stores_any_count ? p.columns : Index{Width} * lanes);
      }
      out = as_floats(how->out);
    }
    tile.each([out = from_row(out, first)](Vec sum, int r, int c, AnyVector) {
      store(out.data + r * out.stride + c, sum);
      return sum;
    });
  }

  static void in_second_pass(const Product& p, Index first, Index rows) {
    if (const Requantization* how = p.requantization; how != nullptr && how->floats != nullptr)
      finish_floats(*how->floats, as_floats(how->out), first, rows, p.columns);
  }

 private:
  /// Makes the compiler read the members from memory. It would otherwise keep them in registers
  /// that the sums need.
  const IntegerTileEpilogue& in_memory() const {
    const IntegerTileEpilogue* self = this;
    hide_from_optimizer(self);
    return *self;
  }

  /// Narrow rows are rounded together, four vectors at a time.
  template <int Height>
  [[gnu::always_inline]] static void store_rows(const Vec (&sums)[Height][Width],
                                                ByteRounder rounded, OutputBytes out, Index count) {
    constexpr int pitch = Width == 3 ? 4 : Width;
    using Row = std::conditional_t<pitch == 1, QuarterBytes,
                                   std::conditional_t<pitch == 2, HalfBytes, Bytes>>;
    Bytes four{};
    SKERRY_UNROLL
    for (int r = 0; r < Height; ++r, out.data += out.stride) {
      const auto at = [&](int i) { return sums[min(r + i / pitch, Height - 1)][i % Width]; };
      if (r * pitch % 4 == 0) four = rounded(at(0), at(1), at(2), at(3));
      store_bytes(out.data, piece_of<Row>(four, r % (4 / pitch)), count);
    }
  }

  ByteRounder rounded_;
  Rescaler columns_[Width];
};

template <auto dot, template <int> class TileEpilogue = IntegerTileEpilogue>
void multiply_integers(const Product& p) {
  const Requantization* how = p.requantization;
  if (how == nullptr || p.columns % lanes == 0 || (stores_any_count && how->floats == nullptr))
    return multiply<dot, TileEpilogue>(p);
  Product to_sums = p;
  to_sums.requantization = nullptr;
  multiply<dot, TileEpilogue>(to_sums);
  const Sums sums = {{p.out.data, p.out.stride}};
  if (how->floats == nullptr) return requantize(sums, *how, p.row_count, p.columns);
  rescale(sums, how->rescaling, as_floats(how->out), p.row_count, p.columns);
  finish_floats(*how->floats, as_floats(how->out), 0, p.row_count, p.columns);
}

/// To keep the library small, this has code for `dot` only at the widest panel, which is the usual.
template <auto dot, auto narrow_dot>
void multiply_full_panels(const Product& p) {
  if (p.columns != Index{panel_vectors} * lanes) return multiply_integers<narrow_dot>(p);
  multiply_panel<dot, IntegerTileEpilogue, panel_vectors, true>(p);
}

}  // namespace skerry::cpu::SKERRY_ISA
