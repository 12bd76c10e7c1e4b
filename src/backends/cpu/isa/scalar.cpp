// For any CPU: the compiler maps these vectors to what the platform always has. simd/vector.h says
// what an instruction set must define.

#include "backends/cpu/simd/layer_kernels.h"

#define SKERRY_ISA scalar

namespace skerry::cpu::scalar {

using Vec = float __attribute__((vector_size(16)));
constexpr int registers = 16;
constexpr int panel_vectors = 2;

#define SKERRY_PARTIAL_BY_LANE
#define SKERRY_FALLBACK

inline Vec swap_lanes(Vec x, int mask) {
  return Vec{x[mask], x[1 ^ mask], x[2 ^ mask], x[3 ^ mask]};
}

inline Vec fma(Vec a, Vec b, Vec c) { return a * b + c; }
inline Vec at_least(Vec x, Vec low) { return low > x ? low : x; }
inline Vec at_most(Vec x, Vec high) { return high < x ? high : x; }

inline Vec sqrt(Vec x) {
  for (int i = 0; i < 4; ++i) x[i] = __builtin_sqrtf(x[i]);
  return x;
}

}  // namespace skerry::cpu::scalar

#include "backends/cpu/simd/integer/bytes.h"

namespace skerry::cpu::scalar {

inline IntVec to_ints(QuarterBytes x) { return __builtin_convertvector(x, IntVec); }
inline Bits from_uint16(const void* p) {
  unsigned short __attribute__((vector_size(8))) x;
  __builtin_memcpy(&x, p, sizeof x);
  return __builtin_convertvector(x, Bits);
}

/// For finite numbers.
inline Vec from_float16(const void* p) {
  const Bits half = from_uint16(p);
  const Bits size = half & 0x7fff;
  const Vec value =
      size < 0x400 ? to_floats(IntVec(size)) * 0x1p-24F : Vec((size << 13) + ((127 - 15) << 23));
  return Vec(Bits(value) | (half & 0x8000) << 16);
}

inline Shorts to_shorts(HalfBytes x) { return __builtin_convertvector(x, Shorts); }

inline Bytes to_bytes(Vec a, Vec b, Vec c, Vec d, Shorts zero) {
  constexpr float rounding_bias = 0x1.8p23F;  // Sums with it have no fraction
  const auto rounded = [shift = static_cast<float>(zero[0])](Vec x) {
    return __builtin_convertvector(
        at_least(x, splat(-shift)) + rounding_bias - rounding_bias + shift, IntVec);
  };
  const auto half = [=](Vec x, Vec y) {
    return __builtin_convertvector(
        __builtin_shufflevector(rounded(x), rounded(y), 0, 1, 2, 3, 4, 5, 6, 7), HalfBytes);
  };
  const HalfBytes halves[] = {half(a, b), half(c, d)};
  return __builtin_bit_cast(Bytes, halves);
}

class ByteTable {
 public:
  explicit ByteTable(const Byte* table) : table_(table) {}

  Bytes operator()(Bytes x) const {
    for (int i = 0; i < 4 * lanes; ++i) x[i] = table_[x[i]];
    return x;
  }

 private:
  const Byte* table_;
};

#define SKERRY_EMULATES_DOTS

inline IntVec low_halves(Bits x) { return IntVec(x << 16) >> 16; }
inline IntVec high_halves(Bits x) { return IntVec(x) >> 16; }

inline Vec pair_dot(Vec x, Vec w, Vec sum) {
  return Vec(Bits(sum) + Bits(low_halves(Bits(x)) * low_halves(Bits(w)) +
                              high_halves(Bits(x)) * high_halves(Bits(w))));
}

// The product of an unsigned and a signed byte fits 16 bits.
constexpr bool signed_quads = false;
constexpr bool has_fast_pairs = false;
constexpr int most_pair = 256;
inline Vec quad_dot(Vec x, Vec w, Vec sum) {
  const auto even = Bits((Shorts(x) & 255) * (Shorts(Bits(w) << 8) >> 8));
  const auto odd = Bits((Shorts(x) >> 8 & 255) * (Shorts(w) >> 8));
  return Vec(Bits(sum) +
             Bits(low_halves(even) + high_halves(even) + low_halves(odd) + high_halves(odd)));
}

}  // namespace skerry::cpu::scalar

#include "backends/cpu/simd/kernel_list.h"
