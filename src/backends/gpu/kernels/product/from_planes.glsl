// Transforms planes back into patches, one channel of a patch to a thread, and stores those with the
// bias and through the epilogue. With MEASURES, a suspect patch is summed directly instead, which
// is far slower.

#include "winograd.glsl"

#if MEASURES
inline float direct_sum(int image_index, int y, int x, int channel) {
  float sum = 0.0f;
  NO_UNROLL for (int tap = 0; tap < 9; ++tap) {
    int row = y + quotient(tap, 3) - PAD_TOP;
    int column = x + modulo(tap, 3) - PAD_LEFT;
    if (uint(row) >= uint(HEIGHT) || uint(column) >= uint(WIDTH)) continue;
    int pixel = ((image_index * HEIGHT + row) * WIDTH + column) * IN_CHANNELS;
    int weight = (channel * 9 + tap) * IN_CHANNELS;
    for (int c = 0; c < IN_CHANNELS; ++c) sum = fma(load_x(pixel + c), load_weights(weight + c), sum);
  }
  return sum;
}
#endif

// For each pixel of the patch that lies in the image.
#define FOR_PIXELS(statement)                                                          \
  for (int i = 0; i < SIDE * SIDE; ++i) {                                              \
    int y = corner.y + i / SIDE;                                                       \
    int x = corner.z + i % SIDE;                                                       \
    int at = ((corner.x * OUT_HEIGHT + y) * OUT_WIDTH + x) * CHANNELS + channel;       \
    if (y < OUT_HEIGHT && x < OUT_WIDTH) statement;                                    \
  }

inline void kernel() {
  if (global_id() >= ITEMS) return;
  int tile = quotient(global_id(), CHANNELS);
  int channel = modulo(global_id(), CHANNELS);
  ivec4 corner = corner_of(tile);

  float points[36];
  UNROLL for (int i = 0; i < 36; ++i) points[i] = load_planes(plane_at(i / 6, i % 6, tile, channel));
  float shift = WITH_BIAS(0.0f, load_bias(channel));
#if MEASURES
  if (load_suspects(tile) != 0) {
    NO_UNROLL FOR_PIXELS(finish(at, direct_sum(corner.x, y, x, channel) + shift))
    return;
  }
#endif

  float pixels[SIDE * SIDE];
  UNROLL for (int i = 0; i < SIDE; ++i) {
    float line[6];
    UNROLL for (int x = 0; x < 6; ++x) {
      line[x] = 0.0f;
      UNROLL for (int y = 0; y < 6; ++y) line[x] = add_term(line[x], points[6 * y + x], y, i);
    }
    UNROLL for (int j = 0; j < SIDE; ++j) {
      float sum = 0.0f;
      UNROLL for (int x = 0; x < 6; ++x) sum = add_term(sum, line[x], x, j);
      pixels[i * SIDE + j] = sum + shift;
    }
  }
  UNROLL FOR_PIXELS(pixels[i] = epilogue(at, pixels[i]))
  UNROLL FOR_PIXELS(store_epilogue_y(at, pixels[i]))
}
