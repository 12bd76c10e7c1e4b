#pragma once

namespace skerry {

/// A function of one float that has vector code, and so can be fused into an epilogue.
struct Activation {
  enum class Kind {
    none,
    clamp,         ///< To [alpha, beta]
    leaky_relu,    ///< Slope alpha
    hard_sigmoid,  ///< alpha * x + beta, clamped to [0, 1]
    hard_swish,    ///< x times that
    sigmoid,
    silu,  ///< x * sigmoid(alpha * x)
    tanh,
    gelu,
    gelu_tanh,
    erf,
    exp,
    sqrt,
  };

  Kind kind = Kind::none;
  float alpha = 0;
  float beta = 0;
};

/// The plain twin of the vector code.
double apply(const Activation& activation, double x);

}  // namespace skerry
