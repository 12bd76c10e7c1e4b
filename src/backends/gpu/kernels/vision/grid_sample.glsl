// Samples a channels-last image of AXES axes at the points of a grid, with TAPS along each. It
// follows `PointSampler`. The coordinates must round as the CPU's do, or a tie would pick another
// pixel.

#include "arithmetic.glsl"
#include "wrapped.glsl"

#define MIRRORS (OUTSIDE >= MIRRORED_AT_EDGE)
#define ALL_TAPS (TAPS * (AXES > 1 ? TAPS : 1) * (AXES > 2 ? TAPS : 1))

// The pixels along one axis, of which -1 stands for a zero outside the image.
struct Taps {
  ivec4 positions;
  vec4 weights;
};

inline float cubic_weight(float d) {
  return d <= 1.0f ? (1.25f * d - 2.25f) * d * d + 1.0f : ((-0.75f * d + 3.75f) * d - 6.0f) * d + 3.0f;
}

// The same as `wrapped`, for a whole number of any size.
inline int phase_of(float whole, int period) {
  int doublings = max((floatBitsToInt(abs(whole)) >> 23) - 156, 0);
  int phase = wrapped(int(intBitsToFloat(floatBitsToInt(whole) - (doublings << 23))), period);
  for (; doublings > 0; --doublings) phase += phase < period - phase ? phase : phase - period;
  return phase;
}

inline Taps taps_at(float given, int size) {
  float end = float(size);
  float from_edge = add_f32(given, 1.0f);
  float x = ALIGNED != 0 ? mul_f32(from_edge * 0.5f, end - 1.0f)
                         : sub_f32(mul_f32(from_edge, end), 1.0f) * 0.5f;
  if (isnan(x) || (MIRRORS && isinf(x))) {
    report_fault(int64_t(floatBitsToInt(x)));
    x = 0.0f;
  }
  if (OUTSIDE == ZEROS) x = clamp(x, -3.0f, end + 2.0f);
  if (OUTSIDE == BORDER && (ALIGNED != 0 || x < -0.5f || x > end - 0.5f))
    x = clamp(x, 0.0f, max(end - 1.0f, 0.0f));

  int period = max(OUTSIDE == MIRRORED_AT_EDGE ? 2 * size : 2 * size - 2, 1);
  if (MIRRORS && period == 1) x = 0.0f;
  float whole = TAPS == 1 ? roundEven(x) : floor(x);
  float fraction = sub_f32(x, whole);
  int first = (MIRRORS ? phase_of(whole, period) : int(whole)) - (TAPS == 4 ? 1 : 0);
  Taps taps;
  taps.positions = ivec4(-1);
  taps.weights = vec4(0.0f);
  UNROLL for (int tap = 0; tap < TAPS; ++tap) {
    int i = MIRRORS ? wrapped(first + tap, period) : first + tap;
    if (MIRRORS && i >= size) i = period - i - (OUTSIDE == MIRRORED_AT_EDGE ? 1 : 0);
    int inside = min(max(i, 0), size - 1);
    taps.positions[tap] = OUTSIDE == ZEROS && inside != i ? -1 : inside;
    taps.weights[tap] = TAPS == 4   ? cubic_weight(abs(float(tap - 1) - fraction))
                        : TAPS == 1 ? 1.0f
                        : tap == 0  ? 1.0f - fraction
                                    : fraction;
  }
  return taps;
}

// The axes count from the innermost, as a point's coordinates do.
inline int size_along(int axis) { return axis == 0 ? SIZE_0 : axis == 1 ? SIZE_1 : SIZE_2; }

inline Lanes pick(int i) {
  int point = i / CHANNELS;
  Taps taps[AXES];
  UNROLL for (int axis = 0; axis < AXES; ++axis)
    taps[axis] = taps_at(load_grid(point * AXES + axis), size_along(axis));
  Lanes sum = Lanes(0.0f);
  UNROLL for (int t = 0; t < ALL_TAPS; ++t) {
    int pixel = point / POINTS;
    float weight = 1.0f;
    bool is_inside = true;
    UNROLL for (int axis = AXES - 1; axis >= 0; --axis) {
      int tap = t / (axis == 0 ? 1 : axis == 1 ? TAPS : TAPS * TAPS) % TAPS;
      is_inside = is_inside && taps[axis].positions[tap] >= 0;
      pixel = pixel * size_along(axis) + taps[axis].positions[tap];
      weight *= taps[axis].weights[tap];
    }
    sum += weight * (is_inside ? LOAD_LANES(x, pixel * CHANNELS + i % CHANNELS) : Lanes(0.0f));
  }
  return sum;
}

#include "pick.glsl"
