// Operators that find the largest elements along an axis. NaN is larger than every number.

#include "backends/cpu/plain/ranking.h"

#include <algorithm>
#include <cstring>

#include "backends/cpu/plain/indexing.h"
#include "core/ops/checks.h"
#include "core/ops/common/gradients.h"
#include "core/ops/table.h"

namespace skerry::ops {
namespace {

using cpu::Ranked;

/// A kernel that calls `write(frame, lane, best)` with the best `k` of each lane of input 0.
template <class Write>
Kernel selection_kernel(Binding& io, Lanes x, Index k, bool largest, Write write) {
  const Index room = cpu::selection_room(x.size, k);
  io.scratch(io.threads() * room * Index{sizeof(Ranked)});
  return [=, dtype = io.dtype(0)](const Frame& f) {
    f.pool.run_ranges(x.count(), 4 * x.size, [&](Index begin, Index end, int worker) {
      Ranked* best = f.scratch<Ranked>() + worker * room;
      for (Index lane = begin; lane < end; ++lane) {
        select_top(dtype, f.in(0) + x.start(lane) * size_of(dtype), x.inner, x.size, k, largest,
                   best);
        write(f, lane, best);
      }
    });
  };
}

/// The results are sorted even where they need not be.
struct TopK final : Operator {
  Index axis;
  bool largest;

  explicit TopK(const Attributes& a)
      : axis(a.integer("axis", -1)), largest(a.flag("largest", true)) {}

  static Vars upgrade(Expansion& io) { return attributes_to_inputs(io, 10, 1, {"k"}); }

  void infer(Inference& io) const override {
    io.set_dtype(0, io.type(0).dtype);
    io.set_dtype(1, DType::i64);
    visit_number(io.dtype(0), [](auto) {});
    Dims dims = io.dims(0);
    Dim& size = dims[normalize_axis(axis, io.rank(0))];
    const Dim k = count_in(io, 1);
    require(k.value_or(0) <= size.value_or(max_elements), "k is {}, but the axis has only {}", k,
            size);
    size = k;
    io.set(0, io.dtype(0), dims);
    io.set(1, DType::i64, dims);
  }

  Kernel prepare(Binding& io) const override {
    const int along = normalize_axis(axis, io.rank(0));
    const Lanes x = lanes_along(io.shape(0), along);
    const Lanes y = lanes_along(io.out_shape(), along);
    const auto write = [x, y, width = size_of(io.dtype(0))](const Frame& f, Index lane,
                                                            const Ranked* best) {
      const std::byte* in = f.in(0) + x.start(lane) * width;
      for (Index i = 0, to = y.start(lane); i < y.size; ++i, to += y.inner) {
        std::memcpy(f.out() + to * width, in + best[i].position * x.inner * width, width);
        if (auto* positions = f.out<Index>(1)) positions[to] = best[i].position;
      }
    };
    return selection_kernel(io, x, y.size, largest, write);
  }

  Vars gradient(Backward& io) const override {
    const Var positions =
        io.output(1) ? io.output(1)
                     : io.builder.add(Op::TopK, {io[0], io[1]}, io.node().attributes, 2)[1];
    return {call(Op::ScatterElements, {zero_gradient(io[0]), positions, io.gradient()},
                 {{"axis", axis}})};
  }
};

struct Hardmax final : Operator {
  bool flattens;  // All axes from `axis` on count as one
  Index axis;

  explicit Hardmax(const Node& node)
      : flattens(node.opset < 13), axis(node.attributes.integer("axis", flattens ? 1 : -1)) {}

  void infer(Inference& io) const override {
    io.set_like(0, 0);
    float_dtype(io, 0, 0);
    normalize_axis(axis, io.rank(0));
  }

  Kernel prepare(Binding& io) const override {
    Lanes x = lanes_along(io.shape(0), normalize_axis(axis, io.rank(0)));
    if (flattens) x = {x.outer, x.size * x.inner, 1};
    const auto write = [x, dtype = io.dtype(0)](const Frame& f, Index lane, const Ranked* best) {
      visit_float(dtype, [&]<class T>(T) {
        T* out = f.out<T>() + x.start(lane);
        for (Index i = 0; i < x.size; ++i) out[i * x.inner] = i == best->position ? 1 : 0;
      });
    };
    return selection_kernel(io, x, 1, true, write);
  }
};

}  // namespace

Table ranking_table() {
  return {
      define<TopK>("TopK", {2}),
      define<Hardmax>("Hardmax", {1}),
  };
}

}  // namespace skerry::ops
