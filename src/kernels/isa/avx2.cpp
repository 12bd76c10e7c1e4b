// AVX2 with FMA. simd/vector.h says what an instruction set must define.

#include <immintrin.h>

#include "kernels/layer_kernels.h"

#define SKERRY_ISA avx2

namespace skerry::kernels::avx2 {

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

}  // namespace skerry::kernels::avx2

#include "kernels/simd/kernel_list.h"
