// Operators that put their input on a canvas of zeros, whose size is given.

#include <algorithm>
#include <cstring>

#include "core/ops/checks.h"
#include "core/ops/common/expansions.h"
#include "core/ops/common/movement.h"
#include "core/ops/common/window_attributes.h"
#include "core/ops/table.h"

namespace skerry::ops {
namespace {

struct CenterCropPad final : Operator {
  Vars expand(Expansion& io) const override {
    const Attributes& a = io.node().attributes;
    const Ints listed = a.has("axes") ? a.ints("axes") : axes_between(0, io.rank(0));
    require_indices(io, 1);
    const Var axes = io.builder.ints(normalize_axes(listed, io.rank(0)));
    require(io.shape(1) == Shape{std::ssize(listed)}, "input 1 should list {} sizes",
            listed.size());
    const Var growth = cast(io[1], DType::i64) - call(Op::Gather, {shape_of(io[0]), axes});
    const Var before = growth / 2;
    return {call(Op::Pad, {io[0], concat({before, growth - before}, 0), {}, axes})};
  }
};

struct Col2Im final : Operator {
  WindowAttributes window;

  explicit Col2Im(const Attributes& a) : window(a) {}

  void infer(Inference& io) const override {
    io.set_dtype(0, io.type(0).dtype);
    visit_number(io.dtype(0), [](auto) {});
    const Dims x = io.dims(0, 3);
    Dims y = sizes_in(io, 1);
    const Dims block = sizes_in(io, 2);
    require(y.size() == block.size(), "the image {} and the block {} should have equally many axes",
            y, block);
    for (const Dims& sizes : {y, block}) {
      for (const Dim size : sizes) element_count(Shape{size.value_or(0)});
    }
    const Dim taps = product(block);
    require(taps != 0 && x[1].value_or(0) % std::max<Index>(taps.value_or(1), 1) == 0,
            "{} rows do not make blocks of {}", x[1], block);
    const Dim blocks = product(window.output(y, block));
    require(!blocks.conflicts(x[2]), "the image has {} blocks, but the input has {}", blocks, x[2]);
    y.insert(y.begin(), {x[0], x[1] / taps});
    io.set(0, io.dtype(0), std::move(y));
  }

  Kernel prepare(Binding& io) const override {
    const Shape y = io.out_shape();
    return [slides = window.window(io.elements(1), io.elements(2)), planes = y[0] * y[1],
            blocks = io.shape(0)[2], dtype = io.dtype(0)](const Frame& f) {
      const Index pixels = volume(slides, &WindowAxis::size);
      const Index terms = volume(slides, &WindowAxis::kernel) * blocks;
      using Add = void (*)(const Frame&, Index, Index);
      const Add add = visit_number(dtype, []<class T>(T) -> Add {
        return [](const Frame& g, Index from, Index to) {
          using Wide = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;
          g.out<T>()[to] = static_cast<T>(Wide(g.out<T>()[to]) + Wide(g.in<T>(0)[from]));
        };
      });
      std::memset(f.out(), 0, planes * pixels * size_of(dtype));
      f.pool.run_ranges(planes, 8 * terms, [&](Index begin, Index end, int) {
        for (Index i = begin * blocks; i < end * blocks; ++i) {
          const Index plane = i / blocks;
          const Index block = i % blocks;
          for_taps(slides, block, [&](Index tap, Index pixel) {
            add(f, plane * terms + tap * blocks + block, plane * pixels + pixel);
          });
        }
      });
    };
  }
};

/// The indices are flat positions in the whole output.
struct MaxUnpool final : Operator {
  WindowAttributes window;

  explicit MaxUnpool(const Attributes& a) : window(a) {}

  void infer(Inference& io) const override {
    io.set_dtype(0, element_type(io, 0));
    const int axes = static_cast<int>(window.kernel.size());
    window.check_rank(axes);
    Dims y = io.dims(0, axes + 2);
    io.set(0, io.type(0).dtype, Dims(axes + 2));
    require_dims(io, 1, y);
    require_dims(io, 2, {axes + 2});
    for (int axis = 0; axis < axes; ++axis) {
      const Index stride = window.strides.empty() ? 1 : window.strides[axis];
      const Index pads = window.pads.empty() ? 0 : window.pads[axis] + window.pads[axis + axes];
      y[axis + 2] = (y[axis + 2] - 1) * stride + window.kernel[axis] - pads;
    }
    io.set(0, io.type(0).dtype, io.has(2) ? sizes_in(io, 2) : y);
    require(io.dtype(1) == DType::i64, "the indices should be int64, but are {}", io.dtype(1));
  }

  Kernel prepare(Binding& io) const override {
    return
        [count = io.size(0), size = io.out_size(), width = size_of(io.dtype(0))](const Frame& f) {
          std::memset(f.out(), 0, size * width);
          for (Index i = 0; i < count; ++i) {
            const Index to = f.in<Index>(1)[i];
            require(to >= 0 && to < size, "the index {} is out of range for {} elements", to, size);
            std::memcpy(f.out() + to * width, f.in(0) + i * width, width);
          }
        };
  }
};

}  // namespace

Table canvases_table() {
  return {
      define<CenterCropPad>("CenterCropPad", {2}, keeps_half),
      define<Col2Im>("Col2Im", {3}),
      define<MaxUnpool>("MaxUnpool", {2, 3}, keeps_half),
  };
}

}  // namespace skerry::ops
