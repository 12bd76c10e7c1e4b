// Maps a regular grid of AXES axes, which count from the innermost, by each image's matrix.

#include "arithmetic.glsl"

inline Lanes pick(int i) {
  int row = (i / AXES / SIZE_0 / SIZE_1 / SIZE_2 * AXES + i % AXES) * (AXES + 1);
  int rest = i / AXES;
  float sum = 0.0f;
  UNROLL for (int axis = 0; axis < AXES; ++axis) {
    int size = axis == 0 ? SIZE_0 : axis == 1 ? SIZE_1 : SIZE_2;
    float span = float(ALIGNED != 0 && size > 1 ? size - 1 : size);
    sum += load_matrices(row + axis) * div_f32(float(2 * (rest % size) + 1 - size), span);
    rest /= size;
  }
  return sum + load_matrices(row + AXES);
}

#include "pick.glsl"
