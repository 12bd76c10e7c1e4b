// Counts from `start` in steps of `delta`.

#include "arithmetic.glsl"

inline Lanes pick(int i) {
#if OF_FLOATS
  // The CPU computes in float64. So this adds back what the product and the sum have lost.
  float start = load_start(0);
  float delta = load_delta(0);
  float count = float(i);
  float product = mul_f32(count, delta);
  float sum = add_f32(start, product);
  float lost = float(i - int(count)) * delta - residual_f32(product, count, delta);
  float result = add_f32(sum, add_f32(sum_error_f32(start, product, sum), lost));
  return isnan(result) ? sum : result;
#else
  return load_start(0) + Lanes(i) * load_delta(0);
#endif
}

#include "pick.glsl"
