// AVX-512 F, DQ, BW and VL. simd/vector.h says what an instruction set must define.

#include <immintrin.h>

#include "backends/cpu/simd/layer_kernels.h"

#define SKERRY_ISA avx512

namespace skerry::cpu::avx512 {

using Vec = float __attribute__((vector_size(64)));
constexpr int registers = 32;
constexpr int panel_vectors = 4;

inline __mmask16 first_lanes(Index count) { return static_cast<__mmask16>((1U << count) - 1); }
inline Vec load_first(const float* p, Index count) {
  return _mm512_maskz_loadu_ps(first_lanes(count), p);
}
inline void store_first(float* p, Vec v, Index count) {
  _mm512_mask_storeu_ps(p, first_lanes(count), v);
}

inline Vec fma(Vec a, Vec b, Vec c) { return _mm512_fmadd_ps(a, b, c); }
inline Vec at_least(Vec x, Vec low) { return _mm512_max_ps(low, x); }
inline Vec at_most(Vec x, Vec high) { return _mm512_min_ps(high, x); }
inline Vec sqrt(Vec x) { return _mm512_sqrt_ps(x); }

inline Vec swap_lanes(Vec x, int mask) {
  const __m512i lane = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
  return _mm512_permutexvar_ps(_mm512_xor_si512(lane, _mm512_set1_epi32(mask)), x);
}

// In assembly, so that the compiler need not be told of an extension that the CPU may lack.
#define SKERRY_HAS_BF16
inline Vec bf16_dot(Vec a, Vec b, Vec sum) {
  asm("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
}

inline Vec bf16_pairs(Vec low, Vec high) {
  Vec pairs;
  asm("vcvtne2ps2bf16 %1, %2, %0" : "=v"(pairs) : "v"(low), "v"(high));
  return pairs;
}

#define SKERRY_HAS_SCALE
inline Vec fraction_of(Vec x) { return _mm512_reduce_ps(x, _MM_FROUND_TO_NEG_INF); }
inline Vec scale_by_power(Vec x, Vec exponent) { return _mm512_scalef_ps(x, exponent); }

#define SKERRY_MASKED_BYTES
template <class V>
inline V load_masked(const void* p, Index count) {
  const __mmask64 mask = (1ULL << count) - 1;
  if constexpr (sizeof(V) == 16)
    return V(_mm_maskz_loadu_epi8(mask, p));
  else if constexpr (sizeof(V) == 32)
    return V(_mm256_maskz_loadu_epi8(mask, p));
  else
    return V(_mm512_maskz_loadu_epi8(mask, p));
}

template <class V>
inline void store_masked(void* p, V v, Index count) {
  const __mmask64 mask = (1ULL << count) - 1;
  if constexpr (sizeof(V) == 16)
    _mm_mask_storeu_epi8(p, mask, __m128i(v));
  else if constexpr (sizeof(V) == 32)
    _mm256_mask_storeu_epi8(p, mask, __m256i(v));
  else
    _mm512_mask_storeu_epi8(p, mask, __m512i(v));
}

}  // namespace skerry::cpu::avx512

#include "backends/cpu/isa/x86_dots.h"

namespace skerry::cpu::avx512 {

inline IntVec to_ints(QuarterBytes x) { return IntVec(_mm512_cvtepu8_epi32(__m128i(x))); }
inline Bits from_uint16(const void* p) {
  return Bits(_mm512_cvtepu16_epi32(_mm256_loadu_si256(static_cast<const __m256i*>(p))));
}
inline Vec from_float16(const void* p) {
  return _mm512_cvtph_ps(_mm256_loadu_si256(static_cast<const __m256i*>(p)));
}
inline Shorts to_shorts(HalfBytes x) { return Shorts(_mm512_cvtepu8_epi16(__m256i(x))); }

inline Bytes to_bytes(Vec a, Vec b, Vec c, Vec d, Shorts zero) {
  const auto shorts = [=](Vec x, Vec y) {
    return _mm512_adds_epi16(_mm512_packs_epi32(_mm512_cvtps_epi32(x), _mm512_cvtps_epi32(y)),
                             __m512i(zero));
  };
  // Each quarter then has four bytes of `a`, four of `b`, and so on.
  const __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
  return Bytes(_mm512_permutexvar_epi32(order, _mm512_packus_epi16(shorts(a, b), shorts(c, d))));
}

/// Reads the table as 128 pairs of entries, since only later CPUs can permute bytes.
class ByteTable {
 public:
  explicit ByteTable(const Byte* table) { __builtin_memcpy(parts_, table, sizeof parts_); }

  Bytes operator()(Bytes x) const {
    const auto indices = Pairs(x);
    const Pairs even = pair_of(indices) >> (indices << 3 & 8);
    const Pairs odd = pair_of(indices >> 8) << (~indices >> 5 & 8);
    return Bytes((even & 0xff) | (odd & 0xff00));
  }

 private:
  using Pairs = unsigned short __attribute__((vector_size(64)));

  /// For the low byte of each index.
  Pairs pair_of(Pairs index) const {
    const auto half = [&](int i) {
      return Pairs(_mm512_permutex2var_epi16(parts_[i], __m512i(index >> 1), parts_[i + 1]));
    };
    return (index & 128) != 0 ? half(2) : half(0);
  }

  __m512i parts_[4];
};

#define SKERRY_DOT_ISA avx512_vnni
inline Vec extension_dot(Vec x, Vec w, Vec sum) {
  asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(x), "v"(w));
  return sum;
}
inline Vec lane_dot(Vec x, Vec w, Vec sum) { return extension_dot(x, w, sum); }

#define SKERRY_HAS_PAIR_DOT
inline Vec extension_pair_dot(Vec x, Vec w, Vec sum) {
  asm("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(x), "v"(w));
  return sum;
}

inline Bits shift_in(Bits word, Bits byte) {
  return Bits(
      _mm512_mask_alignr_epi8(__m512i(byte), 0xeeeeeeeeeeeeeeee, __m512i(word), __m512i(word), 15));
}

}  // namespace skerry::cpu::avx512

#include "backends/cpu/simd/kernel_list.h"
