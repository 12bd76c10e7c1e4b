// What the transforms of Winograd's convolution F(4, 3) share (Lavin and Gray, "Fast Algorithms for
// Convolutional Neural Networks"). It computes 4 by 4 outputs of a 3 by 3 window with 36
// multiplications in place of 144, which makes a layer 36 products of matrices.
//
// A *patch* is SIDE by SIDE pixels of a channels-last image: 6 for inputs, 4 for outputs, and 3 for
// weights, which count as one image for each filter. Transformed, it has one element in each of 36
// *planes*. A plane is a matrix of patches by channels.

#include "division.glsl"

// Six rows of SIDE numbers, for the points 0, ±a, ±b and infinity, as on the CPU.
#define POINT_A 0.707106781f
#define POINT_B 1.414213562f
// clang-format off
#if SIDE == 6
const float TRANSFORM[36] = {
    1.0f, 0.0f,     -2.5f, 0.0f,     1.0f, 0.0f,
    0.0f, -POINT_B, -2.0f, POINT_A,  1.0f, 0.0f,
    0.0f, POINT_B,  -2.0f, -POINT_A, 1.0f, 0.0f,
    0.0f, -POINT_A, -0.5f, POINT_B,  1.0f, 0.0f,
    0.0f, POINT_A,  -0.5f, -POINT_B, 1.0f, 0.0f,
    0.0f, 1.0f,     0.0f,  -2.5f,    0.0f, 1.0f};
#elif SIDE == 4
const float TRANSFORM[24] = {
    1.0f, 0.0f,     0.0f, 0.0f,
    1.0f, POINT_A,  0.5f, POINT_A / 2.0f,
    1.0f, -POINT_A, 0.5f, -POINT_A / 2.0f,
    1.0f, POINT_B,  2.0f, POINT_B * 2.0f,
    1.0f, -POINT_B, 2.0f, -POINT_B * 2.0f,
    0.0f, 0.0f,     0.0f, 1.0f};
#else
const float TRANSFORM[18] = {
    1.0f,         0.0f,            0.0f,
    -2.0f / 3.0f, -POINT_B / 3.0f, -1.0f / 3.0f,
    -2.0f / 3.0f, POINT_B / 3.0f,  -1.0f / 3.0f,
    1.0f / 6.0f,  POINT_B / 6.0f,  1.0f / 3.0f,
    1.0f / 6.0f,  -POINT_B / 6.0f, 1.0f / 3.0f,
    0.0f,         0.0f,            1.0f};
#endif
// clang-format on

// `sum + value * TRANSFORM[point][pixel]`, which costs nothing where that is 0.
inline float add_term(float sum, float value, int point, int pixel) {
  float factor = TRANSFORM[point * SIDE + pixel];
  return factor == 0.0f ? sum : fma(value, factor, sum);
}

// The image, the row and the column at which a patch's outputs start.
inline ivec4 corner_of(int tile) {
  int line = quotient(tile, ACROSS);
  return ivec4(quotient(line, DOWN), 4 * modulo(line, DOWN), 4 * modulo(tile, ACROSS), 0);
}

inline int plane_at(int y, int x, int tile, int channel) {
  return ((6 * y + x) * TILES + tile) * CHANNELS + channel;
}
