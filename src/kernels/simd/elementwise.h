#pragma once

#include "kernels/simd/functions.h"

namespace skerry::kernels::SKERRY_ISA {

inline void activate(const Activation& f, Rows in, OutputRows out, Index rows, Index columns) {
  if (in.stride == columns && out.stride == columns) {
    columns *= rows;
    rows = 1;
  }
  const auto map = [&](const auto& function) {
    for (Index r = 0; r < rows; ++r) {
      const float* x = in.data + r * in.stride;
      float* y = out.data + r * out.stride;
      for_vectors(columns,
                  [&](Index c, auto part) { part.store(y + c, function(part.load(x + c))); });
    }
  };
  const Vec alpha = splat(f.alpha);
  const Vec beta = splat(f.beta);
  const auto ramp = [=](Vec x) { return clamp(fma(x, alpha, beta), Vec{}, splat(1)); };
  using enum Activation::Kind;
  switch (f.kind) {
    case none: return map([](Vec x) { return x; });
    case clamp: return map([=](Vec x) { return SKERRY_ISA::clamp(x, alpha, beta); });
    case leaky_relu: return map([=](Vec x) { return x < 0 ? x * alpha : x; });
    case hard_sigmoid: return map(ramp);
    case hard_swish: return map([=](Vec x) { return x * ramp(x); });
    case sigmoid: return map([](Vec x) { return 1 / (SKERRY_ISA::exp(-x) + 1); });
    case silu: return map([=](Vec x) { return x / (SKERRY_ISA::exp(x * -alpha) + 1); });
    case tanh: return map([](Vec x) { return SKERRY_ISA::tanh(x); });
    case gelu: return map([](Vec x) { return SKERRY_ISA::gelu(x); });
    case gelu_tanh: return map([](Vec x) { return SKERRY_ISA::gelu_tanh(x); });
    case erf: return map([](Vec x) { return SKERRY_ISA::erf(x); });
    case exp: return map([](Vec x) { return SKERRY_ISA::exp(x); });
    case sqrt: return map([](Vec x) { return SKERRY_ISA::sqrt(x); });
  }
}

/// An activation in two parts. A clamp is applied in registers. Anything else would multiply the
/// size of every kernel, and so is applied afterwards, while the output is still in L1.
class Finisher {
 public:
  explicit Finisher(const Activation& f) : f_(f), clamps_(f.kind == Activation::Kind::clamp) {}

  bool clamps() const { return clamps_; }
  Vec low() const { return splat(clamps_ ? f_.alpha : -infinity); }
  Vec high() const { return splat(clamps_ ? f_.beta : infinity); }

  void afterwards(OutputRows out, Index rows, Index columns) const {
    if (clamps_ || f_.kind == Activation::Kind::none) return;
    activate(f_, {out.data, out.stride}, out, rows, columns);
  }

 private:
  const Activation& f_;
  bool clamps_;
};

/// Fills each row with `f(value(r, c, part))`.
template <class Value>
inline void fill_rows(const Activation& f, OutputRows out, Index rows, Index columns,
                      const Value& value) {
  constexpr Index stretch = 2048;  // Floats that stay in L1 beside their inputs
  const Finisher finisher(f);
  const Vec low = finisher.low();
  const Vec high = finisher.high();
  for (Index r = 0; r < rows; ++r) {
    for (Index first = 0; first < columns; first += stretch) {
      float* y = out.data + r * out.stride + first;
      const Index count = least(stretch, columns - first);
      for_vectors(count, [&](Index c, auto part) {
        part.store(y + c, clamp(value(r, first + c, part), low, high));
      });
      finisher.afterwards({y}, 1, count);
    }
  }
}

inline void arithmetic(Arithmetic op, const Activation& f, Rows a, Rows b, OutputRows out,
                       Index rows, Index columns) {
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

inline void affine(const Activation& f, Rows in, const float* scale, const float* shift,
                   OutputRows out, Index rows, Index columns) {
  fill_rows(f, out, rows, columns, [=](Index r, Index c, auto part) {
    return fma(part.load(in.data + r * in.stride + c), part.load(scale + c), part.load(shift + c));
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

}  // namespace skerry::kernels::SKERRY_ISA
