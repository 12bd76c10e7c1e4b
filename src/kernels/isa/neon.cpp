// Arm's 64-bit NEON, shaped for a Cortex-A76. simd/vector.h says what an instruction set must
// define.

#include <arm_neon.h>

#include "kernels/layer_kernels.h"

#define SKERRY_ISA neon

namespace skerry::kernels::neon {

using Vec = float __attribute__((vector_size(16)));
constexpr int registers = 32;

// A tile of 6 rows by 4 vectors needs the fewest loads for its 24 multiply-adds. That leaves room
// for the loop's own instructions in a core that decodes four a cycle.
constexpr int panel_vectors = 4;

#define SKERRY_PARTIAL_BY_LANE

inline Vec swap_lanes(Vec x, int mask) {
  const uint8x16_t byte = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return Vec(vqtbl1q_u8(uint8x16_t(x), byte ^ vdupq_n_u8(mask * sizeof(float))));
}

inline Vec fma(Vec a, Vec b, Vec c) { return vfmaq_f32(c, a, b); }

// FMAX and FMIN keep a NaN in either argument. FMAXNM and FMINNM would drop it.
inline Vec at_least(Vec x, Vec low) { return vmaxq_f32(x, low); }
inline Vec at_most(Vec x, Vec high) { return vminq_f32(x, high); }
inline Vec sqrt(Vec x) { return vsqrtq_f32(x); }

}  // namespace skerry::kernels::neon

#include "kernels/simd/kernel_list.h"
