// A classifier's loss, its gradient and the count of right answers. TEAM threads share a row. They
// find its first maximum, sum the exponentials of the other logits, and write the gradient. The
// maximum's own 1 stays out of that sum, where it would round a small loss away.

#include "loss_sums.glsl"
#include "math.glsl"

GROUP_REDUCTION(group_first, int, min)

#define FOR_COLUMNS(c) for (int c = thread_id() % TEAM; c < CLASSES; c += TEAM)

inline void kernel() {
  // Threads past the last row repeat it, since all must reach the barriers.
  bool is_idle = global_id() / TEAM >= ROWS;
  int row = min(global_id() / TEAM, ROWS - 1);
  int first = row * CLASSES;
  int64_t label = int64_t(load_labels(row));
  bool is_valid = label >= int64_t(0) && label < int64_t(CLASSES);

  float best = -INFINITY_F32;
  int best_column = 0;
  FOR_COLUMNS(c) {
    float x = load_logits(first + c);
    best_column = x > best ? c : best_column;
    best = x > best ? x : best;
  }
  float peak = group_max(best, TEAM);
  int answer = group_first(best == peak ? best_column : CLASSES, TEAM);

  float rest = 0.0f;
  FOR_COLUMNS(c) {
    float distance = sub_f32(load_logits(first + c), peak);
    rest += c == answer ? distance : exp_f32(distance);  // 0 at the maximum, if that is finite
  }
  rest = group_sum(rest, TEAM);

  float loss = log1p_f32(rest) + (peak - load_logits(first + (is_valid ? int(label) : 0)));
  float scale = div_f32(1.0f, (1.0f + rest) * float(ROWS));
  if (!is_idle) {
    FOR_COLUMNS(c) {
      float share = exp_f32(load_logits(first + c) - peak);
      if (int64_t(c) == label) share = c == answer ? -rest : share - (1.0f + rest);
      store_gradient(first + c, share * scale);
    }
  }

  bool counts = !is_idle && thread_id() % TEAM == 0;
  if (counts && !is_valid) report_fault(label);
  add_up(counts ? loss : 0.0f, counts && int64_t(answer) == label ? 1.0f : 0.0f);
}
