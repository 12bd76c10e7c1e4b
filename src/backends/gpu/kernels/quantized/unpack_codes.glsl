// Spreads rows of codes of BITS bits, which divides 8, to one code a byte.

#include "division.glsl"

inline void kernel() {
  int i = global_id();
  if (i >= ITEMS) return;
  int bit = modulo(i, ROW_CODES) * BITS;
  uint bits = load_x(quotient(i, ROW_CODES) * ROW_BYTES + (bit >> 3)) >> (bit & 7);
  store_y(i, bits & ((1u << BITS) - 1u));
}
