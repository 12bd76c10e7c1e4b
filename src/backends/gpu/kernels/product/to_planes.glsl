// Transforms patches into planes. LANES neighbouring threads share the channels of a patch.
//
// The transform mixes all pixels of a patch, so a NaN or a huge value would reach outputs whose
// window does not hold it. With MEASURES, a patch is marked as suspect if it is not finite, or has
// values in the thousands that dwarf one of its windows.

#include "block_reduce.glsl"
#include "winograd.glsl"

inline void kernel() {
  int tile = min(quotient(global_id(), LANES), TILES - 1);
  bool is_needed = quotient(global_id(), LANES) < TILES;
  ivec4 corner = corner_of(tile);
  float energy = 0.0f;
  float weakest = 0.0f;  // No window has less energy

  for (int channel = modulo(global_id(), LANES); channel < CHANNELS; channel += LANES) {
    float pixels[SIDE][SIDE];
    UNROLL for (int i = 0; i < SIDE * SIDE; ++i) {
      int y = corner.y + i / SIDE - PAD_TOP;
      int x = corner.z + i % SIDE - PAD_LEFT;
      bool is_inside = uint(y) < uint(HEIGHT) && uint(x) < uint(WIDTH);
      pixels[i / SIDE][i % SIDE] =
          is_inside ? load_x(((corner.x * HEIGHT + y) * WIDTH + x) * CHANNELS + channel) : 0.0f;
    }

    UNROLL for (int y = 0; y < 6; ++y) {
      float line[SIDE];
      UNROLL for (int j = 0; j < SIDE; ++j) {
        line[j] = 0.0f;
        UNROLL for (int i = 0; i < SIDE; ++i) line[j] = add_term(line[j], pixels[i][j], y, i);
      }
      UNROLL for (int x = 0; x < 6; ++x) {
        float point = 0.0f;
        UNROLL for (int j = 0; j < SIDE; ++j) point = add_term(point, line[j], x, j);
        if (is_needed) store_planes(plane_at(y, x, tile, channel), point);
      }
    }

#if MEASURES
    UNROLL for (int i = 0; i < 36; ++i) {
      pixels[i / 6][i % 6] *= pixels[i / 6][i % 6];
      energy += pixels[i / 6][i % 6];
    }
    float least = energy;
    UNROLL for (int i = 0; i < 16; ++i) {
      float window = 0.0f;
      UNROLL for (int tap = 0; tap < 9; ++tap) window += pixels[i / 4 + tap / 3][i % 4 + tap % 3];
      if (corner.y + i / 4 < OUT_HEIGHT && corner.z + i % 4 < OUT_WIDTH) least = min(least, window);
    }
    weakest += least;
#endif
  }

#if MEASURES
  energy = group_sum(energy, LANES);
  weakest = group_sum(weakest, LANES);
  bool is_safe = energy < 1e7f || energy < 1e3f * weakest;
  if (is_needed && modulo(global_id(), LANES) == 0) store_suspects(tile, is_safe ? 0 : 1);
#endif
}
