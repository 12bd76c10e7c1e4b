// Reverses the first `lengths` steps of each sequence.

inline Lanes pick(int i) {
  int64_t given = int64_t(load_lengths(i / BATCH_STRIDE % BATCH));
  bool is_valid = given >= int64_t(0) && given <= int64_t(STEPS);
  if (!is_valid) report_fault(given);
  int count = is_valid ? int(given) : 0;
  int time = i / TIME_STRIDE % STEPS;
  return LOAD_LANES(x, time < count ? i + (count - 1 - 2 * time) * TIME_STRIDE : i);
}

#include "pick.glsl"
