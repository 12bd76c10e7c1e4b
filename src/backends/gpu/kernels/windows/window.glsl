// A window over the axes D, H and W of a channels-last image. Each has the members of a
// `WindowAxis` as macros, such as STRIDE_H.

// Where tap 0 of an output lies in the input.
#define WINDOW_START(axis, position) ((position) * STRIDE_##axis - PAD_##axis)

inline bool is_within(int position, int size) { return uint(position) < uint(size); }
