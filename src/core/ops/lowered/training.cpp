// Small internal operators of backward passes and optimizers.

#include "backends/cpu/conv/conv_gradients.h"
#include "backends/cpu/schedule/tiling.h"
#include "backends/cpu/simd/gradient_kernels.h"
#include "backends/cpu/tensor/reducer.h"
#include "core/base/split_mix.h"
#include "core/ops/table.h"

namespace skerry::ops {
namespace {

void require_alike(const Operands& io, int last) {
  require(io.common_dtype(0, last) == DType::f32, "the operands should be float32");
  for (int i = 1; i <= last; ++i) {
    require(!io.has(i) || !conflict(io.dims(0), io.dims(i)), "the operands should have one shape");
  }
}

/// Input 0 where input 1 lies between "low" and "high", and else 0.
struct Gate final : Operator {
  float low;
  float high;

  explicit Gate(const Attributes& a) : low(a.real("low")), high(a.real("high")) {}

  void infer(Inference& io) const override {
    io.set_like(0, 1);
    require_alike(io, 1);
  }

  Kernel prepare(Binding& io) const override {
    io.describe("elementwise");
    io.allow_overwrite(0);
    io.allow_overwrite(1);
    return [this, gate = io.kernels().gradients->gate, count = io.out_size()](const Frame& f) {
      f.pool.run_ranges(count, 1, [&](Index begin, Index end, int) {
        gate(f.in<float>(0) + begin, f.in<float>(1) + begin, low, high, f.out<float>() + begin,
             end - begin);
      });
    };
  }
};

/// Undoes a broadcast from the shape in input 1, by summing.
struct SumTo final : Operator {
  void infer(Inference& io) const override {
    io.set(0, io.dtype(0), io.elements(1));
    require(!conflict(broadcast(io.dims(0), io.elements(1)), io.dims(0)),
            "the shape does not broadcast to the gradient's");
  }

  Kernel prepare(Binding& io) const override {
    if (io.size(0) == io.out_size()) return io.view();
    Shape kept = io.out_shape();
    kept.insert(kept.begin(), io.rank(0) - kept.size(), 1);
    std::bitset<max_rank> axes;
    for (int axis = 0; axis < io.rank(0); ++axis) axes[axis] = kept[axis] == 1;
    io.describe("reduce");
    return [reducer = cpu::Reducer(io.kernels(), Reduction::sum, io.dtype(0), io.shape(0), axes)](
               const Frame& f) { reducer.run(f.pool, f.in(0), f.out()); };
  }
};

/// The sum of a product over all axes but the last, which are kept; with "mean", its mean.
struct DotColumns final : Operator {
  bool mean;

  explicit DotColumns(const Attributes& a) : mean(a.flag("mean")) {}

  void infer(Inference& io) const override {
    require_alike(io, 1);
    Dims y = io.dims(0);
    std::fill(y.begin(), y.end() - 1, 1);
    io.set(0, DType::f32, std::move(y));
  }

  Kernel prepare(Binding& io) const override {
    const Index columns = io.out_size();
    if (columns == 0) return {};
    const Index rows = io.size(0) / columns;
    const Index chunks = cpu::chunks_for(1 + io.size(0) / 16384, columns);
    io.scratch(chunks * columns * Index{sizeof(float)});
    io.describe("reduce", io.size(0));
    return [=, &kernels = io.kernels(),
            scale = mean ? 1 / static_cast<float>(rows) : 1](const Frame& f) {
      f.pool.run(chunks, [&](Index chunk, int) {
        const cpu::Span span = cpu::share(rows, chunks, chunk);
        float* total = f.scratch<float>() + chunk * columns;
        std::fill_n(total, columns, 0.0F);
        kernels.gradients->dot_columns({f.in<float>(0) + span.begin * columns, columns},
                                       {f.in<float>(1) + span.begin * columns, columns}, total,
                                       span.size(), columns);
      });
      kernels.reduce_columns(Reduction::sum, {f.scratch<float>(), columns}, f.out<float>(), chunks,
                             columns, scale);
    };
  }
};

/// A `cpu::Update`. Its inputs are a, b, c, alpha, beta and epsilon.
struct Update final : Operator {
  cpu::Update kind;

  explicit Update(const Attributes& a) : kind(static_cast<cpu::Update>(a.integer("kind"))) {}

  void infer(Inference& io) const override {
    io.set_like(0, 0);
    require_alike(io, 2);
  }

  Kernel prepare(Binding& io) const override {
    io.describe("update");
    io.allow_overwrite(0);
    return [this, update = io.kernels().gradients->update, count = io.out_size()](const Frame& f) {
      const bool divides = kind == cpu::Update::ratio;
      f.pool.run_ranges(count, 2, [&](Index begin, Index end, int) {
        update(kind, f.in<float>(0) + begin, f.in<float>(1) + begin,
               divides ? f.in<float>(2) + begin : nullptr, *f.in<float>(3), *f.in<float>(4),
               divides ? *f.in<float>(5) : 0, f.out<float>() + begin, end - begin);
      });
    };
  }
};

/// Float32 of the shape in input 0: a share "ratio" of zeros, and else `1 / (1 - ratio)`. Each
/// element is a hash of its position, of the node's "stream" and of the int64 seed in input 1.
struct DropoutMask final : Operator {
  float ratio;
  std::uint64_t stream;

  explicit DropoutMask(const Attributes& a) : ratio(a.real("ratio")), stream(a.integer("stream")) {}

  void infer(Inference& io) const override { io.set(0, DType::f32, io.elements(0)); }

  Kernel prepare(Binding& io) const override {
    io.describe("dropout");
    return [this, count = io.out_size()](const Frame& f) {
      const std::uint64_t key = split_mix(split_mix(*f.in<Index>(1), 0), stream);
      const auto threshold = static_cast<std::uint64_t>(ratio * 0x1p32);
      const float kept = 1 / (1 - ratio);
      float* out = f.out<float>();
      f.pool.run_ranges(count, 8, [&](Index begin, Index end, int) {
        for (Index i = begin; i < end; ++i)
          out[i] = static_cast<float>(split_mix(key, i) >> 32 >= threshold) * kept;
      });
    };
  }
};

}  // namespace

Table training_table() {
  return {
      define<Gate>("skerry.Gate", {2}, elementwise),  define<SumTo>("skerry.SumTo", {2}),
      define<DotColumns>("skerry.DotColumns", {2}),   define<Update>("skerry.Update", {2, 6}),
      define<DropoutMask>("skerry.DropoutMask", {2}),
  };
}

}  // namespace skerry::ops
