// Softmax, and normalization by statistics.

#include <algorithm>

#include "ops/expansions.h"

namespace skerry::ops {
namespace {

/// Before opset 13, these operators flattened all axes from `axis` on.
Vars upgrade_flattening(Expansion& io) {
  if (io.node().opset >= 13) return {};
  const int axis = normalize_axis(io.node().attributes.integer("axis", 1), io.rank(0));
  if (axis == io.rank(0) - 1) return {call(io.node().op, {io[0]})};
  return {reshape_like(call(io.node().op, {call("Flatten", {io[0]}, {{"axis", axis}})}), io[0])};
}

/// The primitive is float32 along the last axis.
struct Softmax final : Operator {
  static Vars upgrade(Expansion& io) {
    if (io.node().opset < 13) return upgrade_flattening(io);
    const Index axis = io.node().attributes.integer("axis", -1);
    if (io.dtype(0) == DType::f64) {
      const Var e = call("Exp", {io[0] - reduce("ReduceMax", io[0], {axis})});
      return {e / reduce("ReduceSum", e, {axis})};
    }
    if (axis == -1 || normalize_axis(axis, io.rank(0)) == io.rank(0) - 1) return {};
    Ints there = axes_between(0, io.rank(0));
    Ints back = there;
    const int first = normalize_axis(axis, io.rank(0));
    std::rotate(there.begin() + first, there.begin() + first + 1, there.end());
    std::rotate(back.begin() + first, back.end() - 1, back.end());
    return {transpose(call("Softmax", {transpose(io[0], there)}), back)};
  }

  void infer(Inference& io) const override {
    io.set_like(0, 0);
    require(io.dtype(0) == DType::f32 && io.rank(0) > 0,
            "the input should hold floats, along some axis");
  }

  Kernel prepare(Binding& io) const override {
    io.allow_overwrite(0);
    const Index columns = io.shape(0).back();
    io.describe("softmax");
    return [&kernels = io.kernels(), columns, count = io.out_size()](const Frame& f) {
      f.pool.run_ranges(count / columns, 4 * columns, [&](Index begin, Index end, int) {
        kernels.softmax({f.in<float>(0) + begin * columns, columns},
                        {f.out<float>() + begin * columns, columns}, end - begin, columns, 1);
      });
    };
  }
};

struct LogSoftmax final : Operator {
  static Vars upgrade(Expansion& io) { return upgrade_flattening(io); }

  Vars expand(Expansion& io) const override {
    const Index axis = io.node().attributes.integer("axis", -1);
    const Var x = io[0] - reduce("ReduceMax", io[0], {axis});
    // The sum is 1 for the maximum plus a rest, which may be too small to show beside it.
    const auto sum = [&](Var v) { return reduce("ReduceSum", v, {axis}); };
    const Var is_peak = call("HardSigmoid", {x}, {{"alpha", 1e30F}, {"beta", 1.0F}});
    return {x - call("Log1p", {sum(call("Exp", {x}) - is_peak) + (sum(is_peak) - 1)})};
  }
};

struct BatchNormalization final : Operator {
  Vars expand(Expansion& io) const override {
    const Attributes& a = io.node().attributes;
    const bool training = a.flag("training_mode", io.node().opset < 14 && io.outputs() > 1);
    const Var x = io[0];
    const auto parameter = [&](int i) { return cast(io[i], x.dtype()); };
    // Before opset 9, parameters could also be one for each pixel.
    const Ints pixel_axes = axes_between(io.rank(1), x.rank() - 1);
    const auto spread = [&](Var v) { return unsqueeze(v, pixel_axes); };
    for (int i = 1; i < 5 && x.rank() > 1; ++i) {
      require(io.rank(i) > 0 && !io.dims(i)[0].conflicts(x.dims()[1]),
              "input {} should have one value for each of {} channels", i, x.dims()[1]);
    }

    Var mean = parameter(3);
    Var variance = parameter(4);
    Vars outputs(1);
    if (training) {
      require(io.outputs() <= 3,
              "the saved mean and variance of opsets before 14 are not supported");
      Ints axes = axes_between(1 + io.rank(1), x.rank());
      axes.push_back(0);
      mean = reduce("ReduceMean", x, axes, false);
      const Var deviation = x - spread(mean);
      variance = reduce("ReduceMean", deviation * deviation, axes, false);
      const double momentum = a.real("momentum", 0.9F);
      const auto running = [&](int i, Var now) {
        return cast(parameter(i) * momentum + now * (1 - momentum), io.dtype(i));
      };
      outputs = {{}, running(3, mean), running(4, variance)};
    }
    const Var scale = parameter(1) / call("Sqrt", {variance + a.real("epsilon", 1e-5F)});
    outputs[0] = x * spread(scale) + spread(parameter(2) - mean * scale);
    return outputs;
  }
};

/// The primitive is float32 along the last axis, with one output and a parameter for each column.
struct LayerNormalization final : Operator {
  float epsilon;

  explicit LayerNormalization(const Attributes& a) : epsilon(a.real("epsilon", 1e-5F)) {}

  static Vars upgrade(Expansion& io) {
    const Attributes& a = io.node().attributes;
    const DType dtype = io.common_dtype(0, 2);
    const int axis = normalize_axis(a.integer("axis", -1), io.rank(0));
    const auto is_row = [&](int i) {
      return !io.has(i) || (io.rank(i) == 1 && io.dims(i)[0] != 1 && io.dims(i)[0].known());
    };
    if (dtype != DType::f64 && io.outputs() == 1 && axis == io.rank(0) - 1 && is_row(1) &&
        is_row(2))
      return {};

    const Ints axes = axes_between(axis, io.rank(0));
    const Var x = widen(io[0]);
    const Var mean = reduce("ReduceMean", x, axes);
    const Var deviation = x - mean;
    const Var factor = 1.0 / call("Sqrt", {reduce("ReduceMean", deviation * deviation, axes) +
                                           a.real("epsilon", 1e-5F)});
    const Var y = deviation * factor * widen(io[1]);
    const DType stash = dtype_from_onnx(a.integer("stash_type", 1));
    return {cast(plus(y, widen(io[2])), dtype), cast(mean, stash), cast(factor, stash)};
  }

  void infer(Inference& io) const override {
    io.set_like(0, 0);
    require(io.dtype(0) == DType::f32, "the input should hold floats");
    for (const int i : {1, 2}) {
      require(!io.has(i) || !io.dims(i)[0].conflicts(io.dims(0).back()),
              "input {} should have {} elements", i, io.dims(0).back());
    }
  }

  Kernel prepare(Binding& io) const override {
    io.allow_overwrite(0);
    const Index columns = io.shape(0).back();
    io.describe("normalize");
    return [this, &kernels = io.kernels(), columns, count = io.out_size()](const Frame& f) {
      f.pool.run_ranges(count / columns, 2 * columns, [&](Index begin, Index end, int) {
        kernels.normalize({f.in<float>(0) + begin * columns, columns}, f.in<float>(1),
                          f.in<float>(2), epsilon, {f.out<float>() + begin * columns, columns},
                          end - begin, columns);
      });
    };
  }
};

}  // namespace

Table normalization_table() {
  return {
      define<Softmax>("Softmax", {1}),
      define<LogSoftmax>("LogSoftmax", {1}),
      define<BatchNormalization>("BatchNormalization", {5}),
      define<LayerNormalization>("LayerNormalization", {2, 3}),
  };
}

}  // namespace skerry::ops
