#pragma once

// The loops of quantized layers other than their products: quantizing, requantizing, tables, sums
// and maxima. None uses a fused multiply-add, so every instruction set rounds alike.

#include "backends/cpu/simd/functions.h"
#include "backends/cpu/simd/integer/bytes.h"

namespace skerry::cpu::SKERRY_ISA {

/// Calls `body(row, column, count)` for each chunk of `Width` columns. `count` is less than that
/// for the last chunk of a row. If the rows are `dense`, they are taken as one long row.
template <int Width, class Body>
[[gnu::always_inline]] inline void for_chunks(bool dense, Index rows, Index columns,
                                              const Body& body) {
  if (dense) {
    columns *= rows;
    rows = 1;
  }
  for (Index r = 0; r < rows; ++r) {
    Index c = 0;
    for (; c + Width <= columns; c += Width) body(r, c, Constant<Width>{});
    if (c < columns) body(r, c, columns - c);
  }
}

/// `out = f(in)`, a whole vector at a time.
template <class F>
[[gnu::always_inline]] inline void map_bytes(ByteRows in, OutputBytes out, Index rows,
                                             Index columns, const F& f) {
  for_chunks<sizeof(Bytes)>(in.stride == columns && out.stride == columns, rows, columns,
                            [&](Index r, Index c, auto count) {
                              store_bytes(out.data + r * out.stride + c,
                                          f(load_bytes<Bytes>(in.data + r * in.stride + c, count)),
                                          count);
                            });
}

/// Rounds floats to the bytes of a `ByteRange`, which it holds in registers.
class ByteRounder {
 public:
  explicit ByteRounder(ByteRange range)
      : largest_(splat(static_cast<float>(range.high - range.zero))),
        zero_(Shorts{} + static_cast<short>(range.zero)),
        low_(Bytes{} + static_cast<Byte>(range.low)) {}

  Bytes operator()(Vec a, Vec b, Vec c, Vec d) const {
    const Bytes bytes = to_bytes(at_most(a, largest_), at_most(b, largest_), at_most(c, largest_),
                                 at_most(d, largest_), zero_);
    return bytes > low_ ? bytes : low_;
  }

  HalfBytes operator()(Vec a, Vec b) const { return piece_of<HalfBytes>((*this)(a, b, a, b), 0); }

 private:
  Vec largest_;
  Shorts zero_;
  Bytes low_;
};

/// Where the second vector of a pair starts. If `count` does not reach it, the first is read twice.
inline Index second_of(Index count) { return count > lanes ? lanes : 0; }

/// One vector of columns of a `Rescaling`.
struct Rescaler {
  Rescaler() = default;
  Rescaler(const Rescaling& r, Index column, Index columns) {
    const auto read = [&](const void* values) {
      if (values == nullptr) return Vec{};
      return AnyVector{columns - column}.load(static_cast<const float*>(values) + column);
    };
    start = Bits(read(r.bias)) - Bits(read(r.weight_sums)) * static_cast<unsigned>(r.input_zero);
    scale = read(r.scale);
    shift = r.shift != nullptr ? read(r.shift) : -Vec{};
  }

  template <bool Floats>
  IntVec sum(const float* p) const {
    return IntVec(Bits(Floats ? __builtin_convertvector(load(p), IntVec) : IntVec(load(p))) +
                  start);
  }

  template <bool Shifts = true>
  Vec scaled(IntVec sum) const {
    return Shifts ? to_floats(sum) * scale + shift : to_floats(sum) * scale;
  }

  Bits start;  // Unsigned, since the parts of a sum may overflow although the whole fits
  Vec scale;
  Vec shift;
};

template <bool Floats, bool Shifts>
inline void requantize_rows(Rows in, const Rescaling& rescaling, ByteRange range, OutputBytes out,
                            Index rows, Index columns) {
  const ByteRounder rounded(range);
  for_chunks<2 * lanes>(false, 1, columns, [&](Index, Index c, auto count) {
    const Index second = second_of(count);
    const Rescaler a(rescaling, c, columns);
    const Rescaler b(rescaling, c + second, columns);
    const float* x = in.data + c;
    Byte* y = out.data + c;
    for (Index r = 0; r < rows; ++r, x += in.stride, y += out.stride) {
      store_bytes(
          y,
          rounded(a.scaled<Shifts>(a.sum<Floats>(x)), b.scaled<Shifts>(b.sum<Floats>(x + second))),
          count);
    }
  });
}

[[gnu::flatten, gnu::noinline]] inline void requantize(Sums in, const Requantization& how,
                                                       Index rows, Index columns) {
  for_constants<4>([&]<int I>(Constant<I>) {
    if (in.floats == (I >= 2) && (how.rescaling.shift != nullptr) == (I % 2 == 1))
      requantize_rows<(I >= 2), I % 2 == 1>(in.rows, how.rescaling, how.range, how.out, rows,
                                            columns);
  });
}

[[gnu::flatten, gnu::noinline]] inline void rescale(Sums in, const Rescaling& rescaling,
                                                    OutputRows out, Index rows, Index columns) {
  for_vectors(columns, [&, scales = rescaling.scale != nullptr](Index c, auto part) {
    const Rescaler column(rescaling, c, columns);
    for (Index r = 0; r < rows; ++r) {
      const float* x = in.rows.data + r * in.rows.stride + c;
      const IntVec sum = in.floats ? column.sum<true>(x) : column.sum<false>(x);
      const Vec y = scales ? column.scaled(sum) : Vec(sum);
      part.store(out.data + r * out.stride + c, y);
    }
  });
}

[[gnu::flatten]] inline void widen_to_shorts(ByteRows in, int zero, OutputBytes out, Index rows,
                                             Index columns) {
  const Shorts center = Shorts{} + static_cast<short>(zero);
  for_chunks<2 * lanes>(
      in.stride == columns && out.stride == 2 * columns, rows, columns,
      [=](Index r, Index c, auto count) {
        const Shorts x = to_shorts(load_bytes<HalfBytes>(in.data + r * in.stride + c, count));
        store_bytes(out.data + r * out.stride + 2 * c, Bytes(x - center), 2 * count);
      });
}

/// The first `count` bytes at `p`, less `zero`.
inline Vec centered(const Byte* p, Index count, int zero) {
  return to_floats(to_ints(load_bytes<QuarterBytes>(p, count)) - zero);
}

[[gnu::flatten]] inline void dequantize(ByteRows in, int zero, float scale, OutputRows out,
                                        Index rows, Index columns) {
  const auto fill = [=](auto scaled) {
    for_chunks<lanes>(in.stride == columns && out.stride == columns, rows, columns,
                      [=](Index r, Index c, auto count) {
                        const Vec x = centered(in.data + r * in.stride + c, count, zero);
                        AnyVector{count}.store(out.data + r * out.stride + c, scaled(x));
                      });
  };
  if (scale == 1) return fill([](Vec x) { return x; });
  fill([scale](Vec x) { return x * scale; });
}

/// As signed integers, the bits of positive floats compare as their sizes do. As unsigned ones,
/// those of negative floats do, and are the larger. NaN is the largest of its sign.
[[gnu::flatten]] inline Extremes extremes(const float* in, Index count) {
  IntVec above[2] = {};
  Bits below[2] = {Bits(-Vec{}), Bits(-Vec{})};
  const auto take = [&](int i, Vec x) {
    above[i] = IntVec(x) > above[i] ? IntVec(x) : above[i];
    below[i] = Bits(x) > below[i] ? Bits(x) : below[i];
  };
  for_chunks<2 * lanes>(false, 1, count, [&](Index, Index c, auto rest) {
    take(0, AnyVector{rest}.load(in + c));
    take(1, AnyVector{rest - second_of(rest)}.load(in + c + second_of(rest)));
  });
  take(0, Vec(above[1]));
  take(0, Vec(below[1]));
  const auto larger = [](Vec a, Vec b) { return Bits(a) > Bits(b) ? a : b; };
  return {across_lanes(Vec(below[0]), larger)[0], across_lanes(Vec(above[0]), larger)[0]};
}

[[gnu::flatten]] inline void quantize(const float* in, float scale, ByteRange range, Byte* out,
                                      Index total) {
  const ByteRounder rounded(range);
  for_chunks<2 * lanes>(false, 1, total, [=](Index, Index c, auto count) {
    const auto steps = [=](Index from) {
      const Vec x = AnyVector{count - from}.load(in + c + from) / scale;
      return x > -256 ? x : splat(-256);
    };
    store_bytes(out + c, rounded(steps(0), steps(second_of(count))), count);
  });
}

using HalfShorts = short __attribute__((vector_size(sizeof(Vec) / 2)));  // One for each lane

[[gnu::flatten]] inline void dequantize_shorts(const std::int16_t* in, int zero, float scale,
                                               float* out, Index total) {
  for_vectors(total, [=](Index c, auto part) {
    const auto x = load_bytes<HalfShorts>(reinterpret_cast<const Byte*>(in + c), 2 * part.count);
    part.store(out + c, to_floats(__builtin_convertvector(x, IntVec) - zero) * scale);
  });
}

[[gnu::flatten]] inline void quantize_shorts(const float* in, float scale, int zero,
                                             std::int16_t* out, Index total) {
  const Vec least = splat(static_cast<float>(-32768 - zero));
  for_vectors(total, [=](Index c, auto part) {
    const Vec x = part.load(in + c) / scale;
    // The low bits of the biased float are the rounded number.
    const Vec biased = at_most(x > least ? x : least, least + 65535) + rounding_bias;
    store_bytes(reinterpret_cast<Byte*>(out + c),
                __builtin_convertvector(IntVec(biased) + zero, HalfShorts), 2 * part.count);
  });
}

[[gnu::flatten]] inline void combine(const Combination& how, ByteRows a, ByteRows b,
                                     OutputBytes out, Index rows, Index columns) {
  const ByteRounder rounded(how.range);
  const auto is_dense = [=](ByteRows x) { return x.stride == columns && x.step == 1; };
  const bool dense = is_dense(a) && is_dense(b) && out.stride == columns;
  const auto zip = [=, a_zero = how.a_zero, b_zero = how.b_zero](auto f) {
    for_chunks<4 * lanes>(dense, rows, columns, [=](Index r, Index c, auto count) {
      const auto value = [=](Index from) {
        const auto read = [=](ByteRows x, int zero) {
          const Byte* row = x.data + r * x.stride;
          if (x.step == 0) [[unlikely]]
            return splat(static_cast<float>(*row - zero));
          return centered(row + c + from, count - from, zero);
        };
        return from < count ? f(read(a, a_zero), read(b, b_zero)) : Vec{};
      };
      store_bytes(out.data + r * out.stride + c,
                  rounded(value(0), value(lanes), value(2 * lanes), value(3 * lanes)), count);
    });
  };
  const Vec a_scale = splat(how.a_scale);
  const Vec b_scale = splat(how.b_scale);
  if (how.multiplies) return zip([=](Vec x, Vec y) { return x * y * a_scale; });
  zip([=](Vec x, Vec y) { return x * a_scale + y * b_scale; });
}

[[gnu::flatten]] inline void shift_bytes(ByteRows in, int shift, OutputBytes out, Index rows,
                                         Index columns) {
  map_bytes(in, out, rows, columns, [=](Bytes x) { return x + static_cast<Byte>(shift); });
}

[[gnu::flatten]] inline void look_up(const Byte* table, ByteRows in, OutputBytes out, Index rows,
                                     Index columns) {
  const ByteTable entry(table);
  map_bytes(in, out, rows, columns, [&](Bytes x) { return entry(x); });
}

[[gnu::flatten]] inline void largest_bytes(ByteRows in, ByteTaps down, ByteTaps across,
                                           OutputBytes out, Index rows, Index columns) {
  for_chunks<4 * lanes>(false, rows, columns, [=](Index r, Index c, auto count) {
    Bytes top{};
    for (Index y = 0; y < down.count; ++y) {
      const Byte* line = in.data + r * in.stride + y * down.stride + c;
      for (Index t = 0; t < across.count; ++t) {
        const auto x = load_bytes<Bytes>(line + t * across.stride, count);
        top = x > top ? x : top;
      }
    }
    store_bytes(out.data + r * out.stride + c, top, count);
  });
}

[[gnu::flatten]] inline void sum_columns(ByteRows in, int zero, float scale, float* out, Index rows,
                                         Index columns) {
  const auto add_up = [=]<int N>(Constant<N>, Index c, auto part) {
    IntVec sums[N] = {};
    for (Index r = 0; r < rows; ++r) {
      const Byte* x = in.data + r * in.stride + c;
      SKERRY_UNROLL
      for (int v = 0; v < N; ++v)
        sums[v] += to_ints(load_bytes<QuarterBytes>(x + v * lanes, part.count));
    }
    SKERRY_UNROLL
    for (int v = 0; v < N; ++v)
      part.store(out + c + v * lanes, to_floats(sums[v] - static_cast<int>(rows) * zero) * scale);
  };
  Index done = 0;
  for (; done + 4 * lanes <= columns; done += 4 * lanes) add_up(Constant<4>{}, done, FullVector{});
  for_vectors(columns - done, [&](Index c, auto part) { add_up(Constant<1>{}, done + c, part); });
}

}  // namespace skerry::cpu::SKERRY_ISA
