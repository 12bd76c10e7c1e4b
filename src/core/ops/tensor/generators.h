#pragma once

// The primitives that make a tensor from a few numbers, or at random.

#include <atomic>
#include <cmath>
#include <numbers>

#include "core/base/math/combine.h"
#include "core/base/split_mix.h"
#include "core/ops/table.h"

namespace skerry::ops {

struct ConstantOfShape final : Operator {
  Tensor value;

  explicit ConstantOfShape(const Attributes& a)
      : value(a.has("value") ? a.tensor("value") : Tensor::zeros(DType::f32, {})) {
    require(value.size() == 1, "the attribute 'value' should hold one element, but is {}",
            type_text(value));
  }

  void infer(Inference& io) const override;
};

/// Floats are computed in float64, which serves every `stash_type`.
struct Range final : Operator {
  template <class F>
  static auto visit_types(DType dtype, F&& f) {
    return visit_among<float, double, std::int64_t, std::int32_t, std::int16_t>(dtype, f);
  }

  void infer(Inference& io) const override;

  template <class T>
  static T element(T start, T delta, Index i) {
    return static_cast<T>(Accumulator<T>(start) + Accumulator<T>(i) * Accumulator<T>(delta));
  }
};

/// The numbers of one run.
struct RandomStream {
  std::uint64_t state;

  /// A multiple of 2^-bits in [0, 1).
  double uniform(Index i, int bits = 53) const {
    return static_cast<double>(split_mix(state, i) >> (64 - bits)) /
           static_cast<double>(Index{1} << bits);
  }

  double normal(Index i) const {
    return std::sqrt(-2 * std::log(1 - uniform(2 * i))) *
           std::cos(2 * std::numbers::pi * uniform(2 * i + 1));
  }
};

/// A random number is a hash of the seed, the number of the run and the element's position. So runs
/// share only a counter, and the values do not depend on threads.
class Random : public Operator {
 public:
  explicit Random(const Attributes& a);

  /// A kernel calls this once in each run.
  RandomStream next_stream() const { return {split_mix(split_mix(seed_, 0), runs_++)}; }

 private:
  std::uint64_t seed_;
  mutable std::atomic<std::uint64_t> runs_ = 0;
};

/// RandomNormal, RandomUniform, and their forms that take a shape from their input.
struct Noise final : Random {
  bool normal;
  double offset;
  double scale;

  explicit Noise(const Node& node)
      : Random(node.attributes),
        normal(node.op.is_any_of({Op::RandomNormal, Op::RandomNormalLike})),
        offset(node.attributes.real(normal ? "mean" : "low", 0)),
        scale(normal ? node.attributes.real("scale", 1)
                     : node.attributes.real("high", 1) - offset) {}

  void infer(Inference& io) const override;
};

struct Bernoulli final : Random {
  using Random::Random;

  void infer(Inference& io) const override;
};

struct Multinomial final : Random {
  Index samples;

  explicit Multinomial(const Attributes& a) : Random(a), samples(a.integer("sample_size", 1)) {}

  void infer(Inference& io) const override;
};

}  // namespace skerry::ops
