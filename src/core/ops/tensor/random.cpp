// Random numbers. Each is a hash of the seed, the run's number and its position, so runs share
// only a counter, and the values do not depend on threads.

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cmath>
#include <numbers>
#include <random>

#include "core/base/convert.h"
#include "core/base/split_mix.h"
#include "core/ops/checks.h"
#include "core/ops/common/movement.h"
#include "core/ops/table.h"

namespace skerry::ops {
namespace {

/// The numbers of one run.
struct Stream {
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

class Random : public Operator {
 protected:
  explicit Random(const Attributes& a)
      : seed_(a.has("seed") ? std::bit_cast<std::uint32_t>(a.real("seed")) : fresh_seed()) {}

  Stream next_stream() const { return {split_mix(split_mix(seed_, 0), runs_++)}; }

  /// Fills in some values, of which the first is at that position.
  using Draw = std::function<void(const Frame&, Stream, Index, std::span<double>)>;

  Kernel drawing(Binding& io, Draw draw) const {
    return [this, draw = std::move(draw), dtype = io.out_dtype(),
            size = io.out_size()](const Frame& f) {
      const Stream stream = next_stream();
      f.pool.run_ranges(size, 32, [&](Index begin, Index end, int) {
        std::array<double, 256> values;
        for (Index first = begin; first < end; first += std::ssize(values)) {
          const Index count = std::min(end - first, std::ssize(values));
          draw(f, stream, first, std::span(values).first(count));
          convert(DType::f64, values.data(), dtype, f.out() + first * size_of(dtype), count);
        }
      });
    };
  }

  static DType chosen_dtype(const Operands& io, DType fallback) {
    const Attributes& a = io.node().attributes;
    return a.has("dtype") ? dtype_from_onnx(a.integer("dtype")) : fallback;
  }

 private:
  static std::uint64_t fresh_seed() {
    std::random_device device;
    return std::uint64_t{device()} << 32 | device();
  }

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
        normal(node.op.name().starts_with("RandomNormal")),
        offset(node.attributes.real(normal ? "mean" : "low", 0)),
        scale(normal ? node.attributes.real("scale", 1)
                     : node.attributes.real("high", 1) - offset) {}

  void infer(Inference& io) const override {
    const DType dtype = chosen_dtype(io, io.has(0) ? element_type(io, 0) : DType::f32);
    require(dtype == DType::undefined || is_float(dtype),
            "the output should hold floats, but would be {}; set 'dtype'", dtype);
    io.set_dtype(0, dtype);
    require(io.has(0) || io.node().attributes.has("shape"), "the attribute 'shape' is missing");
    io.set(0, dtype, io.has(0) ? io.dims(0) : to_dims(io.node().attributes.ints("shape")));
  }

  Kernel prepare(Binding& io) const override {
    // No more bits than the type has, so that nothing in [0, 1) rounds up to 1.
    const DType t = io.out_dtype();
    const int bits = t == DType::f64 ? 53 : t == DType::f32 ? 24 : t == DType::f16 ? 11 : 8;
    return drawing(io, [this, bits](const Frame&, Stream s, Index i, std::span<double> values) {
      for (double& v : values) v = offset + scale * (normal ? s.normal(i++) : s.uniform(i++, bits));
    });
  }
};

struct Bernoulli final : Random {
  explicit Bernoulli(const Attributes& a) : Random(a) {}

  void infer(Inference& io) const override {
    const DType dtype = chosen_dtype(io, io.type(0).dtype);
    io.set(0, Type{dtype, io.type(0).dims});
    require(is_float(io.dtype(0)), "the probabilities should be floats");
    require(dtype != DType::string, "the output should hold numbers or bool");
  }

  Kernel prepare(Binding& io) const override {
    return drawing(io, [dtype = io.dtype(0)](const Frame& f, Stream s, Index i,
                                             std::span<double> values) {
      convert(dtype, f.in(0) + i * size_of(dtype), DType::f64, values.data(), std::ssize(values));
      for (double& v : values) {
        require(v >= 0 && v <= 1, "a probability should be from 0 to 1, but is {}", v);
        v = s.uniform(i++) < v ? 1 : 0;
      }
    });
  }
};

struct Multinomial final : Random {
  Index samples;

  explicit Multinomial(const Attributes& a) : Random(a), samples(a.integer("sample_size", 1)) {}

  void infer(Inference& io) const override {
    const DType dtype = chosen_dtype(io, DType::i32);
    require(dtype == DType::i32 || dtype == DType::i64, "'dtype' should be int32 or int64");
    io.set(0, dtype, {io.dims(0, 2)[0], samples});
    require(io.dims(0, 2)[1] != 0, "there should be at least one class");
    float_dtype(io, 0, 0);
  }

  Kernel prepare(Binding& io) const override {
    const Index classes = io.shape(0)[1];
    io.scratch(classes * Index{sizeof(double)});
    return [this, classes, rows = io.shape(0)[0], from = io.dtype(0),
            to = io.out_dtype()](const Frame& f) {
      const Stream stream = next_stream();
      const std::span sums(f.scratch<double>(), classes);
      for (Index row = 0; row < rows; ++row) {
        convert(from, f.in(0) + row * classes * size_of(from), DType::f64, sums.data(), classes);
        const double peak = std::ranges::max(sums);
        double total = 0;
        for (double& sum : sums) sum = total += std::exp(sum - peak);
        require(total >= 1, "row {} should have a finite log-probability, and no NaN or +inf", row);
        for (Index i = row * samples; i < (row + 1) * samples; ++i) {
          const Index drawn =
              std::upper_bound(sums.begin(), sums.end() - 1, stream.uniform(i) * total) -
              sums.begin();
          convert(DType::i64, &drawn, to, f.out() + i * size_of(to), 1);
        }
      }
    };
  }
};

}  // namespace

Table random_table() {
  return {
      define<Noise>("RandomNormal", {0}, random),
      define<Noise>("RandomUniform", {0}, random),
      define<Noise>("RandomNormalLike", {1}, random | keeps_half),
      define<Noise>("RandomUniformLike", {1}, random | keeps_half),
      define<Bernoulli>("Bernoulli", {1}, random | keeps_half),
      define<Multinomial>("Multinomial", {1}, random),
  };
}

}  // namespace skerry::ops
