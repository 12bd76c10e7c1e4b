// AVX2 with FMA, and F16C, which every such CPU has. simd/vector.h says what an instruction set
// must define.

#include <immintrin.h>

#include "backends/cpu/simd/layer_kernels.h"

#define SKERRY_ISA avx2

namespace skerry::cpu::avx2 {

using Vec = float __attribute__((vector_size(32)));
constexpr int registers = 16;
constexpr int panel_vectors = 2;

inline Vec load_first(const float* p, Index count) {
  const __m256i lane = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
  return _mm256_maskload_ps(p,
                            _mm256_cmpgt_epi32(_mm256_set1_epi32(static_cast<int>(count)), lane));
}

// Masked stores are very slow on AMD's cores before Zen 4.
inline void store_first(float* p, Vec v, Index count) {
  __m128 rest = _mm256_castps256_ps128(v);
  for (; count >= 4; count -= 4, p += 4) {
    _mm_storeu_ps(p, rest);
    rest = _mm256_extractf128_ps(v, 1);
  }
  if ((count & 2) != 0) {
    _mm_storeu_si64(p, _mm_castps_si128(rest));
    rest = _mm_movehl_ps(rest, rest);
  }
  if ((count & 1) != 0) _mm_store_ss(p + (count & 2), rest);
}

inline Vec swap_lanes(Vec x, int mask) {
  const __m256i lane = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
  return _mm256_permutevar8x32_ps(x, _mm256_xor_si256(lane, _mm256_set1_epi32(mask)));
}

inline Vec fma(Vec a, Vec b, Vec c) { return _mm256_fmadd_ps(a, b, c); }
inline Vec at_least(Vec x, Vec low) { return _mm256_max_ps(low, x); }
inline Vec at_most(Vec x, Vec high) { return _mm256_min_ps(high, x); }
inline Vec sqrt(Vec x) { return _mm256_sqrt_ps(x); }

}  // namespace skerry::cpu::avx2

#include "backends/cpu/isa/x86_dots.h"

namespace skerry::cpu::avx2 {

inline IntVec to_ints(QuarterBytes x) {
  return IntVec(_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(__builtin_bit_cast(long long, x))));
}
inline Bits from_uint16(const void* p) {
  return Bits(_mm256_cvtepu16_epi32(_mm_loadu_si128(static_cast<const __m128i*>(p))));
}

inline Vec from_float16(const void* p) {
  return _mm256_cvtph_ps(_mm_loadu_si128(static_cast<const __m128i*>(p)));
}

inline Shorts to_shorts(HalfBytes x) { return Shorts(_mm256_cvtepu8_epi16(__m128i(x))); }

inline Bytes to_bytes(Vec a, Vec b, Vec c, Vec d, Shorts zero) {
  const auto shorts = [=](Vec x, Vec y) {
    return _mm256_adds_epi16(_mm256_packs_epi32(_mm256_cvtps_epi32(x), _mm256_cvtps_epi32(y)),
                             __m256i(zero));
  };
  // Each half then has four bytes of `a`, four of `b`, and so on.
  return Bytes(_mm256_permutevar8x32_epi32(_mm256_packus_epi16(shorts(a, b), shorts(c, d)),
                                           _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
}

/// A shuffle reads 16 entries, and gives 0 for a negative index. Each row holds its difference from
/// the row before, so the rows up to an index's own combine to its entry.
class ByteTable {
 public:
  explicit ByteTable(const Byte* table) {
    const auto row = [=](int i) {
      return Bytes(_mm256_broadcastsi128_si256(__m128i(load_bytes<HalfBytes>(table + 16 * i))));
    };
    for (int i = 0; i < 16; ++i) rows_[i] = i % 8 == 0 ? row(i) : row(i) ^ row(i - 1);
  }

  Bytes operator()(Bytes x) const {
    Bytes index = x & 127;
    __m256i low{};
    __m256i high{};
    SKERRY_UNROLL
    for (int i = 0; i < 8; ++i, index -= 16) {
      asm("" : "+x"(index));  // Else each index gets a constant, and a register, of its own
      low ^= _mm256_shuffle_epi8(__m256i(rows_[i]), __m256i(index));
      high ^= _mm256_shuffle_epi8(__m256i(rows_[8 + i]), __m256i(index));
    }
    return Bytes(_mm256_blendv_epi8(low, high, __m256i(x)));
  }

 private:
  Bytes rows_[16];
};

#define SKERRY_DOT_ISA avx_vnni
inline Vec extension_dot(Vec x, Vec w, Vec sum) {
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(x), "x"(w));
  return sum;
}
inline Vec lane_dot(Vec x, Vec w, Vec sum) { return extension_dot(x, w, sum); }
inline Bits shift_in(Bits word, Bits byte) { return word << 8 | byte; }

}  // namespace skerry::cpu::avx2

#include "backends/cpu/simd/kernel_list.h"
