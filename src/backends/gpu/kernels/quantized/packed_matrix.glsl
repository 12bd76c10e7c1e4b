// Reads an `ops::PackedMatrix`. Its codes have BITS bits, and BLOCK of them share a scale.

#include "arithmetic.glsl"
#include "division.glsl"

const int PER_WORD = 32 / BITS;

inline uint zero_point(int block) {
#if HAS_ZERO_POINTS
  return load_zero_points(block);
#else
  return 1u << (BITS - 1);
#endif
}

// Code `i` of a word, less the zero point. Converting an int is slow on a GPU. So the code stays at
// its place, and becomes the mantissa of a float whose exponent makes that place worth 1.
inline float centered_code(uint word, int i, uint zero) {
  int place = i * BITS % 16;
  uint power = uint(150 - place) << 23;
  uint code = (word >> (i * BITS - place)) & (((1u << BITS) - 1u) << place);
  return sub_f32(uintBitsToFloat(power | code), uintBitsToFloat(power | (zero << place)));
}

// The tiled product's right factor. `i` counts codes, also those that pad the last block.
inline vec4 load4_b(int i) {
  uint word = load_word_codes(4 * quotient(i, PER_WORD)) >> (modulo(i, PER_WORD) * BITS);
  int block = quotient(i, BLOCK);
  uint zero = zero_point(block);
  vec4 weights;
  UNROLL for (int j = 0; j < 4; ++j) weights[j] = centered_code(word, j, zero);
  return weights * load_scales(block);
}

inline float load_b(int i) {
  uint code = load_codes(quotient(i, 8 / BITS)) >> (modulo(i, 8 / BITS) * BITS);
  int block = quotient(i, BLOCK);
  return centered_code(code, 0, zero_point(block)) * load_scales(block);
}
