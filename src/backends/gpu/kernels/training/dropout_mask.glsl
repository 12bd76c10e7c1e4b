// Dropout's factors, with the bits that the CPU gives: each comes from the SplitMix64 sequence of
// core/base/split_mix.h.

inline uint64_t join_words(uint high, uint low) { return uint64_t(high) << 32 | uint64_t(low); }

inline uint64_t split_mix(uint64_t state, uint64_t i) {
  uint64_t z = state + (i + uint64_t(1)) * join_words(0x9e3779b9u, 0x7f4a7c15u);
  z = (z ^ (z >> 30)) * join_words(0xbf58476du, 0x1ce4e5b9u);
  z = (z ^ (z >> 27)) * join_words(0x94d049bbu, 0x133111ebu);
  return z ^ (z >> 31);
}

inline float factor(uint64_t key, int i) {
  return uint(split_mix(key, uint64_t(i)) >> 32) >= THRESHOLD ? KEPT : 0.0f;
}

inline void kernel() {
  if (global_id() >= ITEMS) return;
  uint64_t stream = join_words(uint(STREAM_HIGH), uint(STREAM_MIDDLE) << 16 | uint(STREAM_LOW));
  uint64_t key = split_mix(split_mix(uint64_t(load_seed(0)), uint64_t(0)), stream);
  int i = 4 * global_id();
  if (i + 4 <= COUNT) {
    store4_y(i, vec4(factor(key, i), factor(key, i + 1), factor(key, i + 2), factor(key, i + 3)));
  } else {
    for (; i < COUNT; ++i) store_y(i, factor(key, i));
  }
}
