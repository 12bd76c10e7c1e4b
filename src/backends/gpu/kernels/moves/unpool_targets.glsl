// MaxUnpool's indices are flat positions among SIZE, which do not count from the end.
inline int run_of(int item) {
  int64_t index = load_indices(item);
  if (index >= int64_t(0) && index < int64_t(SIZE)) return int(index);
  report_fault(index);
  return -1;
}
