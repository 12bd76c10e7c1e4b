// Arm's 64-bit NEON, shaped for a Cortex-A76. simd/vector.h says what an instruction set must
// define.

#include <arm_neon.h>

#include "backends/cpu/simd/layer_kernels.h"

#define SKERRY_ISA neon

namespace skerry::cpu::neon {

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

}  // namespace skerry::cpu::neon

#include "backends/cpu/simd/integer/bytes.h"

namespace skerry::cpu::neon {

inline Bits from_uint16(const void* p) {
  return Bits(vmovl_u16(vld1_u16(static_cast<const uint16_t*>(p))));
}

inline Vec from_float16(const void* p) {
  return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(static_cast<const uint16_t*>(p))));
}

inline Shorts to_shorts(HalfBytes x) { return Shorts(vmovl_u8(uint8x8_t(x))); }

inline IntVec to_ints(QuarterBytes x) {
  const auto bytes = uint8x8_t(vdup_n_u32(__builtin_bit_cast(unsigned, x)));
  return IntVec(vmovl_u16(vget_low_u16(vmovl_u8(bytes))));
}

inline Bytes to_bytes(Vec a, Vec b, Vec c, Vec d, Shorts zero) {
  const auto half = [=](Vec x, Vec y) {
    const int16x8_t shorts = vqmovn_high_s32(vqmovn_s32(vcvtnq_s32_f32(x)), vcvtnq_s32_f32(y));
    return vqmovun_s16(vqaddq_s16(shorts, int16x8_t(zero)));
  };
  return Bytes(vcombine_u8(half(a, b), half(c, d)));
}

/// An instruction reads 64 entries, and leaves the lanes of other indices alone.
class ByteTable {
 public:
  explicit ByteTable(const Byte* table)
      : parts_{vld1q_u8_x4(table), vld1q_u8_x4(table + 64), vld1q_u8_x4(table + 128),
               vld1q_u8_x4(table + 192)} {}

  Bytes operator()(Bytes x) const {
    uint8x16_t y = vqtbl4q_u8(parts_[0], uint8x16_t(x));
    SKERRY_UNROLL
    for (int i = 1; i < 4; ++i) y = vqtbx4q_u8(y, parts_[i], uint8x16_t(x -= 64));
    return Bytes(y);
  }

 private:
  uint8x16x4_t parts_[4];
};

// These are in assembly, so that each takes two spare registers and no more.
inline Vec pair_dot(Vec x, Vec w, Vec sum) {
  Vec low;
  Vec high;
  asm("smull %1.4s, %3.4h, %4.4h\n\tsmull2 %2.4s, %3.8h, %4.8h\n\t"
      "addp %1.4s, %1.4s, %2.4s\n\tadd %0.4s, %0.4s, %1.4s"
      : "+w"(sum), "=&w"(low), "=&w"(high)
      : "w"(x), "w"(w));
  return sum;
}

// A widening multiplication takes as many lanes as `fmla`, and a core starts half as many.
constexpr bool has_fast_pairs = false;

// Two products add up in 16 bits.
constexpr bool signed_quads = true;
constexpr int most_pair = 255;
inline Vec quad_dot(Vec x, Vec w, Vec sum) {
  // With the even bytes in one half and the odd in the other, the multiplier adds the neighbours.
  // A tile needs this shuffle once for each row and each vector.
  const uint8x16_t halves = {0, 2, 4, 6, 8, 10, 12, 14, 1, 3, 5, 7, 9, 11, 13, 15};
  Vec pairs;
  asm("smull %1.8h, %2.8b, %3.8b\n\tsmlal2 %1.8h, %2.16b, %3.16b\n\tsadalp %0.4s, %1.8h"
      : "+w"(sum), "=&w"(pairs)
      : "w"(vqtbl1q_u8(uint8x16_t(x), halves)), "w"(vqtbl1q_u8(uint8x16_t(w), halves)));
  return sum;
}

#define SKERRY_DOT_ISA neon_dot
inline Vec extension_dot(Vec x, Vec w, Vec sum) {
  asm(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %2.16b, %1.4b[0]" : "+w"(sum) : "w"(x[0]), "w"(w));
  return sum;
}

inline Vec lane_dot(Vec x, Vec w, Vec sum) {
  asm(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %2.16b, %1.16b" : "+w"(sum) : "w"(x), "w"(w));
  return sum;
}

inline Bits shift_in(Bits word, Bits byte) {
  return Bits(vsliq_n_u32(uint32x4_t(byte), uint32x4_t(word), 8));
}

// The form of `smmla` whose rows are unsigned, so that an input needs no pass to flip its signs.
#define SKERRY_MATRIX_ISA neon_i8mm
inline Vec matrix_dot(Vec x, Vec w, Vec sum) {
  asm(".arch armv8.2-a+dotprod+i8mm\n\tusmmla %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(x), "w"(w));
  return sum;
}

inline Vec load_octets(const float* upper, const float* lower) {
  return Vec(vcombine_u8(vld1_u8(reinterpret_cast<const Byte*>(upper)),
                         vld1_u8(reinterpret_cast<const Byte*>(lower))));
}

}  // namespace skerry::cpu::neon

#include "backends/cpu/simd/kernel_list.h"
