#pragma once

// Loops for one activation or one arithmetic operation over rows, and the way in which other
// kernels apply an activation. bytecode.h runs longer expressions.

#include "backends/cpu/simd/functions.h"

namespace skerry::cpu::SKERRY_ISA {

/// Calls `map` with the activation as a function of one vector.
template <class Map>
inline void with_activation(const Activation& f, const Map& map) {
  const Vec alpha = splat(f.alpha);
  const Vec beta = splat(f.beta);

  using enum Activation::Kind;
  switch (f.kind) {
    case none: return map([](Vec x) { return x; });
    case clamp: return map([=](Vec x) { return SKERRY_ISA::clamp(x, alpha, beta); });
    case leaky_relu: return map([=](Vec x) { return x < 0 ? x * alpha : x; });
    case hard_sigmoid: return map([=](Vec x) { return ramp(x, alpha, beta); });
    case hard_swish: return map([=](Vec x) { return x * ramp(x, alpha, beta); });
    case sigmoid: return map([](Vec x) { return logistic(splat(1), x * -log2e); });
    case silu: return map([rate = alpha * -log2e](Vec x) { return logistic(x, x * rate); });
    case tanh: return map([](Vec x) { return SKERRY_ISA::tanh(x); });
    case gelu: return map([](Vec x) { return SKERRY_ISA::gelu(x); });
    case gelu_tanh: return map([](Vec x) { return SKERRY_ISA::gelu_tanh(x); });
    case erf: return map([](Vec x) { return SKERRY_ISA::erf(x); });
    case exp: return map([](Vec x) { return SKERRY_ISA::exp(x); });
    case sqrt: return map([](Vec x) { return SKERRY_ISA::sqrt(x); });
  }
}

[[gnu::flatten, gnu::noinline]] inline void activate(const Activation& f, Rows in, OutputRows out,
                                                     Index rows, Index columns) {
  if (in.stride == columns && out.stride == columns) {
    columns *= rows;
    rows = 1;
  }
  with_activation(f, [=](auto function) {
    for (Index r = 0; r < rows; ++r) {
      const float* x = in.data + r * in.stride;
      float* y = out.data + r * out.stride;
      for_vectors(columns,
                  [=](Index c, auto part) { part.store(y + c, function(part.load(x + c))); });
    }
  });
}

/// How a kernel applies its activation. Clamp and HardSwish are cheap, and are applied while the
/// sums are in registers. Code for the others would multiply the size of every kernel, so they take
/// a second pass while the output is still in L1.
class FusedActivation {
 public:
  explicit FusedActivation(const Activation& f) : f_(f) {}

  /// Calls `apply` with the activation as a function of one vector, if it is a cheap one.
  template <class Apply>
  [[gnu::always_inline]] void in_registers(const Apply& apply) const {
    const Vec alpha = splat(f_.alpha);
    const Vec beta = splat(f_.beta);
    if (f_.kind == Kind::clamp)
      apply([=](Vec x) { return clamp(x, alpha, beta); });
    else if (f_.kind == Kind::hard_swish)
      apply([=](Vec x) { return x * ramp(x, alpha, beta); });
  }

  /// Applies a cheap activation to one vector. This branches on every call.
  [[gnu::always_inline]] Vec in_register(Vec x) const {
    in_registers([&](auto f) { x = f(x); });
    return x;
  }

  void in_second_pass(OutputRows out, Index rows, Index columns) const {
    if (f_.kind == Kind::none || f_.kind == Kind::clamp || f_.kind == Kind::hard_swish) return;
    activate(Activation(f_), {out.data, out.stride}, out, rows, columns);
  }

 private:
  using Kind = Activation::Kind;
  Activation f_;
};

/// Fills each row with `f(value(r, c, part))`.
template <class Value>
inline void fill_rows(const Activation& f, OutputRows out, Index rows, Index columns, Value value) {
  constexpr Index stretch = 2048;  // Floats that stay in L1 beside their inputs
  const FusedActivation activation(f);

  const Index band = max(stretch / max(columns, 1), 1);
  for (Index top = 0; top < rows; top += band) {
    const Index height = min(band, rows - top);
    for (Index left = 0; left < columns; left += stretch) {
      const Index width = min(stretch, columns - left);
      for (Index r = top; r < top + height; ++r) {
        float* y = out.data + r * out.stride + left;
        for_vectors(width, [=](Index c, auto part) {
          part.store(y + c, activation.in_register(value(r, left + c, part)));
        });
      }
      activation.in_second_pass({out.data + top * out.stride + left, out.stride}, height, width);
    }
  }
}

[[gnu::flatten, gnu::noinline]] inline void arithmetic(Arithmetic op, const Activation& f, Rows a,
                                                       Rows b, OutputRows out, Index rows,
                                                       Index columns) {
  const auto zip = [&](const auto& function) {
    fill_rows(f, out, rows, columns, [=](Index r, Index c, auto part) {
      const auto read = [&](Rows x) {
        const float* row = x.data + r * x.stride;
        return x.step == 0 ? splat(*row) : part.load(row + c);
      };
      return function(read(a), read(b));
    });
  };
  switch (op) {
    case Arithmetic::add: return zip([](Vec x, Vec y) { return x + y; });
    case Arithmetic::subtract: return zip([](Vec x, Vec y) { return x - y; });
    case Arithmetic::multiply: return zip([](Vec x, Vec y) { return x * y; });
    case Arithmetic::divide: return zip([](Vec x, Vec y) { return x / y; });
    case Arithmetic::maximum: return zip([](Vec x, Vec y) { return maximum(x, y); });
    case Arithmetic::minimum: return zip([](Vec x, Vec y) { return minimum(x, y); });
    case Arithmetic::prelu: return zip([](Vec x, Vec y) { return x < 0 ? x * y : x; });
  }
}

[[gnu::flatten]] inline void affine(const Activation& f, Rows in, const float* scale,
                                    const float* shift, OutputRows out, Index rows, Index columns) {
  fill_rows(f, out, rows, columns, [=](Index r, Index c, auto part) {
    return fma(part.load(in.data + r * in.stride + c), part.load(scale + c),
               shift != nullptr ? part.load(shift + c) : Vec{});
  });
}

inline void blend(const float* in, const Index* offsets, const float* weights, Index count,
                  float* out, Index columns) {
  for_vectors(columns, [&](Index c, auto part) {
    Vec sum{};
    for (Index i = 0; i < count; ++i)
      sum = fma(part.load(in + offsets[i] + c), splat(weights[i]), sum);
    part.store(out + c, sum);
  });
}

}  // namespace skerry::cpu::SKERRY_ISA
