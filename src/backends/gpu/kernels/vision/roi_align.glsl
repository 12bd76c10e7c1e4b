// Pools bilinear samples of each bin of each region. The coordinates must round as the CPU's do,
// since they decide how many samples there are, and which lie outside.

#include "arithmetic.glsl"
#include "positions.glsl"

// A bin's samples along one axis.
struct Samples {
  float start;
  float extent;
  int count;
};

inline Samples samples_of(int corner, int bin, int bins) {
  float start = sub_f32(mul_f32(load_regions(corner), SCALE), SHIFT);
  float extent = sub_f32(sub_f32(mul_f32(load_regions(corner + 2), SCALE), SHIFT), start);
  bool is_valid = !isnan(extent) && !isinf(extent) && (RATIO > 0 || extent <= float(WIDEST));
  if (!is_valid) report_fault(tagged_fault(1, floatBitsToUint(extent)));
  Samples s;
  s.extent = div_f32(SHIFT == 0.0f ? max(extent, 1.0f) : extent, float(bins));
  s.start = add_f32(start, mul_f32(float(bin), s.extent));
  s.count = !is_valid ? 0 : RATIO > 0 ? RATIO : int(ceil(max(s.extent, 0.0f)));
  return s;
}

// The coordinate, moved into the image; negative if it is over a pixel outside.
inline float sample_at(Samples s, int i, int size) {
  float x = add_f32(s.start, div_f32(mul_f32(float(i) + 0.5f, s.extent), float(s.count)));
  return x >= -1.0f && x <= float(size) ? max(min(x, float(size - 1)), 0.0f) : -1.0f;
}

inline Lanes pick(int i) {
  int bin = i / CHANNELS;
  int region = bin / BINS_W / BINS_H;
  int64_t image = int64_t(load_images(region));
  if (image < int64_t(0) || image >= int64_t(BATCH)) {
    report_fault(image);
    return Lanes(0.0f);
  }
  Samples rows = samples_of(4 * region + 1, bin / BINS_W % BINS_H, BINS_H);
  Samples columns = samples_of(4 * region, bin % BINS_W, BINS_W);
  float count = float(rows.count) * float(columns.count);
  bool is_whole = count > 0.0f;
  Lanes result = Lanes(AVERAGES != 0 ? 0.0f : -INFINITY_F32);
  for (int r = 0; r < rows.count; ++r) {
    float y = sample_at(rows, r, HEIGHT);
    is_whole = is_whole && y >= 0.0f;
    for (int c = 0; c < columns.count && y >= 0.0f; ++c) {
      float x = sample_at(columns, c, WIDTH);
      is_whole = is_whole && x >= 0.0f;
      if (x < 0.0f || HEIGHT == 0 || WIDTH == 0) continue;
      UNROLL for (int tap = 0; tap < 4; ++tap) {
        int pixel = (int(image) * HEIGHT + min(int(y) + tap / 2, HEIGHT - 1)) * WIDTH +
                    min(int(x) + tap % 2, WIDTH - 1);
        float weight = (tap / 2 == 0 ? 1.0f - (y - floor(y)) : y - floor(y)) *
                       (tap % 2 == 0 ? 1.0f - (x - floor(x)) : x - floor(x));
        Lanes term = weight * LOAD_LANES(x, pixel * CHANNELS + i % CHANNELS);
#if AVERAGES
        result += term;
#else
        UNROLL for (int l = 0; l < LANES; ++l)
          LANE(result, l) = at_least_f32(LANE(result, l), LANE(term, l));
#endif
      }
    }
  }
  if (AVERAGES != 0) return result / max(count, 1.0f);
  UNROLL for (int l = 0; l < LANES; ++l) {
    if (!is_whole) LANE(result, l) = at_least_f32(LANE(result, l), 0.0f);
  }
  return result;
}

#include "pick.glsl"
