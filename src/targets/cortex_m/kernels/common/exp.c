#include "targets/cortex_m/kernels/common/exp.h"

float sk_exp(float x) {
  if (!(x > -104.0F)) return x < 0 ? 0 : x;
  if (x > 89.0F) x = 89.0F;
  const int32_t n = (int32_t)(sk_times(x, 1.44269504F) + (x < 0 ? -0.5F : 0.5F));
  // ln 2 is split into two parts, so that the first part times n is exact.
  const float r = x - sk_times((float)n, 0.693145752F) - sk_times((float)n, 1.42860677e-6F);
  const float tail = sk_cubic(r, 1.0F / 24, 1.0F / 120, 1.0F / 720, 1.0F / 5040);
  const float power = 1 + sk_times(r, sk_cubic(r, 1, 0.5F, 1.0F / 6, tail));
  return power * sk_two_to(n / 2) * sk_two_to(n - n / 2);
}

float sk_sigmoid(float x) { return 1 / (1 + sk_exp(-x)); }

float sk_tanh(float x) {
  const float s = x * x;
  if (s < 0.04F) return x * sk_cubic(s, 1, -1.0F / 3, 2.0F / 15, -17.0F / 315);
  return 1 - 2 / (sk_exp(2 * x) + 1);
}
