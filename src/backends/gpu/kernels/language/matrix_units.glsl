// A subgroup's matrix unit, in its three spellings. It multiplies fragments of UNIT_ROWS by
// UNIT_DEPTH and UNIT_DEPTH by UNIT_COLUMNS, in float16 or, with TF32, in TensorFloat-32, and sums
// in float32. How a fragment lies in the subgroup's registers is hidden, so fragments come from and
// go to shared memory. Offsets and pitches there count quads of four elements.

#ifdef VULKAN
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_memory_scope_semantics : require
#define Quad uvec2
#define to_quad(v) uvec2(packHalf2x16(v.xy), packHalf2x16(v.zw))
#define SHARED_FOR_UNITS shared

#ifdef MATRIX_KHR
#extension GL_KHR_cooperative_matrix : require
#define FRAGMENT(type, rows, columns, use) coopmat<type, gl_ScopeSubgroup, rows, columns, use>
#define LOAD_FRAGMENT(fragment, array, at, pitch, is_transposed) \
  coopMatLoad(fragment, array, at, pitch, is_transposed)
#define STORE_SUMS(sums, array, at, pitch) coopMatStore(sums, array, at, pitch, 0)
#define multiply_add(a, b, sums) sums = coopMatMulAdd(a, b, sums)
#define Factor float16_t
#define Sum float
#else
#extension GL_NV_cooperative_matrix : require
#define FRAGMENT(bits, rows, columns, use) fcoopmatNV<bits, gl_ScopeSubgroup, rows, columns>
#define LOAD_FRAGMENT(fragment, array, at, pitch, is_transposed) \
  coopMatLoadNV(fragment, array, at, pitch, is_transposed != 0)
#define STORE_SUMS(sums, array, at, pitch) coopMatStoreNV(sums, array, at, pitch, false)
#define multiply_add(a, b, sums) sums = coopMatMulAddNV(a, b, sums)
#define Factor 16
#define Sum 32
#endif

#define FragmentA FRAGMENT(Factor, UNIT_ROWS, UNIT_DEPTH, gl_MatrixUseA)
#define FragmentB FRAGMENT(Factor, UNIT_DEPTH, UNIT_COLUMNS, gl_MatrixUseB)
#define Sums FRAGMENT(Sum, UNIT_ROWS, UNIT_COLUMNS, gl_MatrixUseAccumulator)
#define zero_sums() Sums(0.0f)
#define LOAD_A(a, array, at, pitch) LOAD_FRAGMENT(a, array, at, pitch, (1 - A_QUADS_RUN_DEEP))
#define LOAD_B(b, array, at, pitch) LOAD_FRAGMENT(b, array, at, pitch, B_QUADS_RUN_DEEP)
#define subgroup_barrier() subgroupBarrier()
#endif

#ifdef CUDA
#define SHARED_FOR_UNITS __shared__ __align__(32)

#if A_QUADS_RUN_DEEP
#define A_LAYOUT ".row"
#else
#define A_LAYOUT ".col"
#endif
#if B_QUADS_RUN_DEEP
#define B_LAYOUT ".col"
#else
#define B_LAYOUT ".row"
#endif

#if TF32
#define UNIT_SHAPE ".m16n16k8"
#define UNIT_TYPE ".tf32"
#define UNIT_TYPES ".f32.tf32.tf32.f32"
#define FRAGMENT_LIST "{%0, %1, %2, %3}"
#define FACTOR_LISTS "{%8, %9, %10, %11}, {%12, %13, %14, %15}"
#define REGISTERS(how, f) how(f.r[0]), how(f.r[1]), how(f.r[2]), how(f.r[3])
#define PLACE ", [%4], %5;"
using Quad = uvec4;
inline uint to_tf32(float x) {
  uint rounded;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(rounded) : "f"(x));
  return rounded;
}
inline Quad to_quad(vec4 v) { return {to_tf32(v.x), to_tf32(v.y), to_tf32(v.z), to_tf32(v.w)}; }
#else
#define UNIT_SHAPE ".m16n16k16"
#define UNIT_TYPE ".f16"
#define UNIT_TYPES ".f32.f32"
#define FRAGMENT_LIST "{%0, %1, %2, %3, %4, %5, %6, %7}"
#define FACTOR_LISTS "{%8, %9, %10, %11, %12, %13, %14, %15}, {%16, %17, %18, %19, %20, %21, %22, %23}"
#define REGISTERS(how, f) EIGHT(how, f)
#define PLACE ", [%8], %9;"
using Quad = uint2;
inline uint to_halves(float low, float high) {
  uint pair;
  asm("{.reg .f16 a, b; cvt.rn.f16.f32 a, %1; cvt.rn.f16.f32 b, %2; mov.b32 %0, {a, b};}"
      : "=r"(pair)
      : "f"(low), "f"(high));
  return pair;
}
inline Quad to_quad(vec4 v) { return {to_halves(v.x, v.y), to_halves(v.z, v.w)}; }
#endif

#define EIGHT(how, f) \
  how(f.r[0]), how(f.r[1]), how(f.r[2]), how(f.r[3]), how(f.r[4]), how(f.r[5]), how(f.r[6]), how(f.r[7])
#define SUMS_LIST "{%0, %1, %2, %3, %4, %5, %6, %7}"

struct FragmentA {
  uint r[8];
};
using FragmentB = FragmentA;
struct Sums {
  float r[8];
};
inline Sums zero_sums() { return {}; }

#define LOAD_FRAGMENT(side, layout, fragment, array, at, pitch)                                  \
  asm volatile("wmma.load." side ".sync.aligned" layout UNIT_SHAPE ".shared" UNIT_TYPE           \
               " " FRAGMENT_LIST PLACE                                                           \
               : REGISTERS("=r", fragment)                                                       \
               : "r"(uint(__cvta_generic_to_shared(&array[at]))), "r"(4 * (pitch))               \
               : "memory")
#define LOAD_A(a, array, at, pitch) LOAD_FRAGMENT("a", A_LAYOUT, a, array, at, pitch)
#define LOAD_B(b, array, at, pitch) LOAD_FRAGMENT("b", B_LAYOUT, b, array, at, pitch)

#define STORE_SUMS(sums, array, at, pitch)                                                       \
  asm volatile("wmma.store.d.sync.aligned.row" UNIT_SHAPE ".shared.f32 [%8], " SUMS_LIST ", %9;" \
               :                                                                                 \
               : EIGHT("f", sums), "r"(uint(__cvta_generic_to_shared(&array[at]))),              \
                 "r"(4 * (pitch))                                                                \
               : "memory")

inline void multiply_add(const FragmentA& a, const FragmentB& b, Sums& sums) {
  asm volatile("wmma.mma.sync.aligned" A_LAYOUT B_LAYOUT UNIT_SHAPE UNIT_TYPES " " SUMS_LIST
               ", " FACTOR_LISTS ", " SUMS_LIST ";"
               : EIGHT("+f", sums)
               : REGISTERS("r", a), REGISTERS("r", b));
}

inline void subgroup_barrier() { __syncwarp(); }
#endif
