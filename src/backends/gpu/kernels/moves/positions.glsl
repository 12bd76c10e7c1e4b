// For `report_fault` in a kernel that has several kinds of fault. `TaggedFault` reads it.
inline int64_t tagged_fault(int tag, uint bits) {
  return int64_t(0x40000000 + tag) << 32 | int64_t(bits);
}

// `index`, counted from the front. Unless it lies in [-size, size), this reports it and gives -1.
// For a later `axis` of a tuple, the report is tagged with that axis.
inline int checked_position(int64_t index, int size, int axis) {
  if (index >= int64_t(-size) && index < int64_t(size))
    return int(index) + (index < int64_t(0) ? size : 0);
  bool has_room = axis > 0 && index == int64_t(int(index));
  report_fault(has_room ? tagged_fault(axis, uint(int(index))) : index);
  return -1;
}
