// For any CPU: the compiler maps these vectors to what the platform always has. simd/vector.h says
// what an instruction set must define.

#include "kernels/layer_kernels.h"

#define SKERRY_ISA scalar

namespace skerry::kernels::scalar {

using Vec = float __attribute__((vector_size(16)));
constexpr int registers = 16;
constexpr int panel_vectors = 2;

#define SKERRY_PARTIAL_BY_LANE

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

}  // namespace skerry::kernels::scalar

#include "kernels/simd/kernel_list.h"
