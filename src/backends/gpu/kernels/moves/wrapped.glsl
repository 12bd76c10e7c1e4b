// From 0 to before `period`, also if `i` is negative.
inline int wrapped(int i, int period) {
  return i >= 0 ? i % period : period - 1 - (-1 - i) % period;
}
