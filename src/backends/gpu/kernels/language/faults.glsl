// Tells the host of a fault, through the last address of the arguments. If several threads do so at
// once, the host gets the value of one of them.

inline void write_fault(int kind, int64_t value) {
  STORE(int64_t, ADDRESS(ADDRESSES - 1), 0, int64_t(kind));
  STORE(int64_t, ADDRESS(ADDRESSES - 1), 1, value);
}

inline void report_fault(int64_t value) { write_fault(1, value); }

// `i`, if `count` elements from there on lie within `size` and `count` divides it. Else a fault.
inline int checked_index(int i, int count, int size, int kind) {
  if (i >= 0 && i + count <= size && i % count == 0) return i;
  write_fault(kind, int64_t(i));
  return 0;
}
