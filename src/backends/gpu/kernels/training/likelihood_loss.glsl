// NegativeLogLikelihoodLoss, with a thread for each label. It sums the losses and their weights.

#if REDUCES
#include "loss_sums.glsl"
#endif

inline void kernel() {
  int i = global_id();
  float loss = 0.0f;
  float weight = 0.0f;
  if (i < LABELS) {
    int64_t label = int64_t(load_labels(i));
    if (!IS_IGNORED(label)) {
      if (label >= int64_t(0) && label < int64_t(CLASSES)) {
        weight = WEIGHT(int(label));
        loss = -weight * load_logs((i / PIXELS * CLASSES + int(label)) * PIXELS + i % PIXELS);
      } else {
        report_fault(label);
      }
    }
  }
#if REDUCES
  add_up(loss, weight);
#else
  if (i < LABELS) store_loss(i, loss);
#endif
}
