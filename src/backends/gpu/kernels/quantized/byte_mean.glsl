// The means of bytes over ROWS rows of COLUMNS. PARTS threads share each mean. The sums are exact, so
// their order does not matter.

#include "arithmetic.glsl"
#include "division.glsl"

const int BLOCK_MEANS = THREADS / PARTS;
shared int64_t parts[THREADS];

inline void kernel() {
  int part = quotient(thread_id(), BLOCK_MEANS);
  int mean = block_id() * BLOCK_MEANS + modulo(thread_id(), BLOCK_MEANS);
  int first = quotient(mean, COLUMNS) * ROWS * COLUMNS + modulo(mean, COLUMNS);
  int64_t sum = int64_t(0);
  for (int row = part; row < ROWS && mean < MEANS; row += PARTS) {
    sum += int64_t(int(load_x(first + row * COLUMNS)) - ZERO);
  }
  parts[thread_id()] = sum;
  barrier();
  if (part > 0 || mean >= MEANS) return;
  for (int i = 1; i < PARTS; ++i) sum += parts[i * BLOCK_MEANS + thread_id()];
  store_y(mean, mul_f32(float(sum), div_f32(SCALE, float(ROWS))));
}
