// One round of a merge sort that keeps only the best KEPT of each merged list.
//
// A key is an element's place in the order, above its position, so no two are equal and the best is
// the largest. Each fiber has LISTS sorted lists of LENGTH keys, and a list stands for SPAN of its
// SIZE elements. A thread takes one key, and finds its rank among FAN_IN lists by binary searches,
// which it runs side by side so that their loads overlap. The first round's lists are the elements.

#include "integers.glsl"

inline int place_of(int fiber, int size, int position) {
  return (fiber / INNER * size + position) * INNER + fiber % INNER;
}

inline int keys_in(int list) { return list < LISTS ? min(SIZE - list * SPAN, LENGTH) : 0; }

inline uint64_t key_at(int fiber, int list, int i) {
#if IS_FIRST
  uint order = order_key(load_x(place_of(fiber, SIZE, list)));
  return uint64_t(LARGEST != 0 ? order : ~order) << 32 | uint64_t(~uint(list));
#else
  return load_keys((fiber * LISTS + list) * LENGTH + i);
#endif
}

inline void kernel() {
  int fiber = global_id() / (LISTS * LENGTH);
  int list = global_id() / LENGTH % LISTS;
  if (global_id() >= ITEMS || global_id() % LENGTH >= keys_in(list)) return;
  uint64_t key = key_at(fiber, list, global_id() % LENGTH);

  int better[FAN_IN];
  UNROLL for (int k = 0; k < FAN_IN; ++k) better[k] = 0;
  for (int leap = FIRST_LEAP; leap > 0; leap /= 2) {
    UNROLL for (int k = 0; k < FAN_IN; ++k) {
      int other = list / FAN_IN * FAN_IN + k;
      bool exists = better[k] + leap <= keys_in(other);
      uint64_t rival = key_at(fiber, exists ? other : list, exists ? better[k] + leap - 1 : 0);
      better[k] += exists && rival > key ? leap : 0;
    }
  }
  int rank = 0;
  UNROLL for (int k = 0; k < FAN_IN; ++k) rank += better[k];
  if (rank >= KEPT) return;

#if IS_LAST
  int position = int(~uint(key));
  store_y(place_of(fiber, KEPT, rank), load_x(place_of(fiber, SIZE, position)));
#if HAS_POSITIONS
  store_positions(place_of(fiber, KEPT, rank), int64_t(position));
#endif
#else
  store_merged((fiber * ((LISTS + FAN_IN - 1) / FAN_IN) + list / FAN_IN) * KEPT + rank, key);
#endif
}
