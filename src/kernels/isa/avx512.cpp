// AVX-512 F, DQ, BW and VL. simd/vector.h says what an instruction set must define.

#include <immintrin.h>

#include "kernels/layer_kernels.h"

#define SKERRY_ISA avx512

namespace skerry::kernels::avx512 {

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

}  // namespace skerry::kernels::avx512

#include "kernels/simd/kernel_list.h"
