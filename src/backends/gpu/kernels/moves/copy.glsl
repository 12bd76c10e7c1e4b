// Copies BYTES bytes, 16 to a thread, with the widest loads that the two addresses allow. It names
// those addresses itself, so that one compiled kernel serves every copy.

inline void kernel() {
  if (global_id() >= ITEMS) return;
  int first = 16 * global_id();
  int end = min(first + 16, BYTES);
  uint misalignment = uint(uint64_t(ADDRESS(0)) | uint64_t(ADDRESS(1))) | uint(end);
  if (misalignment % 16u == 0u) {
    STORE(uvec4, ADDRESS(1), first / 4, LOAD(uvec4, ADDRESS(0), first / 4));
  } else if (misalignment % 4u == 0u) {
    for (int i = first / 4; i < end / 4; ++i) STORE(uint, ADDRESS(1), i, LOAD(uint, ADDRESS(0), i));
  } else {
    for (int i = first; i < end; ++i) store_y(i, load_x(i));
  }
}
