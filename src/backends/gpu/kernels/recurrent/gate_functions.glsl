// The activations that only recurrent layers have, by their names in ONNX.

#include "math.glsl"

inline float gate_Affine(float x, float a, float b) { return a * x + b; }
inline float gate_ThresholdedRelu(float x, float a, float b) { return x <= a ? 0.0f : x; }
inline float gate_ScaledTanh(float x, float a, float b) { return a * tanh_f32(b * x); }
inline float gate_Elu(float x, float a, float b) { return x < 0.0f ? a * expm1_f32(x) : x; }
inline float gate_Softsign(float x, float a, float b) { return div_f32(x, 1.0f + abs(x)); }

inline float gate_Softplus(float x, float a, float b) {
  return at_least_f32(x, 0.0f) + log1p_f32(exp_f32(-abs(x)));
}
