// The losses of classifiers.

#include "core/ops/checks.h"
#include "core/ops/common/gradients.h"
#include "core/ops/table.h"

namespace skerry::ops {
namespace {

struct NegativeLogLikelihoodLoss final : Operator {
  enum class Reduction { mean, sum, none };

  Reduction reduction;
  std::optional<Index> ignored;

  explicit NegativeLogLikelihoodLoss(const Attributes& a)
      : reduction(Reduction(a.choice("reduction", {"mean", "sum", "none"}))) {
    if (a.has("ignore_index")) ignored = a.integer("ignore_index");
  }

  void infer(Inference& io) const override {
    const DType dtype = float_dtype(io, 0, 0);
    io.set_dtype(0, dtype);
    Dims samples = io.dims(0);
    require(samples.size() >= 2, "the scores should have a batch and a class axis");
    require_dims(io, 2, {samples[1]});
    samples.erase(samples.begin() + 1);
    io.set(0, dtype, reduction == Reduction::none ? samples : Dims());
    require_indices(io, 1);
    require_dims(io, 1, samples);
    require(!io.has(2) || io.dtype(2) == dtype, "the weights should be {}", dtype);
  }

  template <class T>
  void run(const Frame& f, DType label_type, Index count, Index classes, Index pixels) const {
    double total = 0;
    double weights = 0;
    for (Index i = 0; i < count; ++i) {
      const Index label = label_type == DType::i64 ? f.in<Index>(1)[i] : f.in<std::int32_t>(1)[i];
      T loss = 0;
      if (label != ignored) {
        require(label >= 0 && label < classes, "the label {} is out of range for {} classes", label,
                classes);
        const T weight = f.in(2) != nullptr ? f.in<T>(2)[label] : 1;
        loss = -weight * f.in<T>(0)[(i / pixels * classes + label) * pixels + i % pixels];
        weights += weight;
      }
      total += loss;
      if (reduction == Reduction::none) f.out<T>()[i] = loss;
    }
    if (reduction == Reduction::none) return;
    *f.out<T>() = static_cast<T>(reduction == Reduction::mean ? total / weights : total);
  }

  Kernel prepare(Binding& io) const override {
    return [this, dtype = io.dtype(0), label_type = io.dtype(1), count = io.size(1),
            classes = io.shape(0)[1],
            pixels = element_count(io.shape(0), 2, io.rank(0))](const Frame& f) {
      visit_float(dtype, [&]<class T>(T) { run<T>(f, label_type, count, classes, pixels); });
    };
  }

  Vars gradient(Backward& io) const override {
    const Var labels = cast(io[1], DType::i64);
    const Var g = io.gradient();
    const Var classes = along_channels(count_to(size_along(io[0], 1)), io.rank(0));
    Var weights = cast(call(Op::Equal, {unsqueeze(labels, {1}), classes}), g.dtype());
    if (io.has(2)) weights = weights * along_channels(io[2], io.rank(0));
    if (ignored) {
      const Var skipped =
          call(Op::Equal, {classes, io.builder.constant(Tensor::of({}, Ints{*ignored}))});
      weights = masked(weights, call(Op::Not, {skipped}));
    }
    if (reduction == Reduction::none) return {weights * unsqueeze(0.0 - g, {1})};
    if (reduction == Reduction::sum) return {weights * (0.0 - g)};
    return {weights * ((0.0 - g) / call(Op::ReduceSum, {weights}, {{"keepdims", 0}}))};
  }
};

struct SoftmaxCrossEntropyLoss final : Operator {
  Vars expand(Expansion& io) const override {
    const Var logs = call(Op::LogSoftmax, {io[0]}, {{"axis", 1}});
    return {call(Op::NegativeLogLikelihoodLoss, {logs, io[1], io[2]}, io.node().attributes), logs};
  }
};

}  // namespace

Table losses_table() {
  return {
      define<NegativeLogLikelihoodLoss>("NegativeLogLikelihoodLoss", {2, 3}),
      define<SoftmaxCrossEntropyLoss>("SoftmaxCrossEntropyLoss", {2, 3}),
  };
}

}  // namespace skerry::ops
