// Padding and cropping at the ends of axes.

#include <algorithm>

#include "backends/cpu/plain/remap.h"
#include "core/ops/common/gradients.h"
#include "core/ops/common/movement.h"
#include "core/ops/table.h"

namespace skerry::ops {
namespace {

/// Negative pads crop first, and the other modes then see only what is left.
struct Pad final : Operator {
  enum class Mode { constant, reflect, edge, wrap };

  struct Margins {
    Dim before = 0;
    Dim after = 0;
  };

  /// The positions of an axis that are kept, and where the first of them goes.
  struct Kept {
    Index start;
    Index count;
    Index target;
  };

  Mode mode;

  explicit Pad(const Attributes& a)
      : mode(Mode(a.choice("mode", {"constant", "reflect", "edge", "wrap"}))) {}

  static Vars upgrade(Expansion& io) { return attributes_to_inputs(io, 11, 1, {"pads", "value"}); }

  static std::vector<Margins> margins(const Operands& io) {
    const Dims pads = io.elements(1);
    const Ints axes = listed_axes(io, 3, io.has(3) ? io.size(3) : io.rank(0), io.rank(0));
    require(pads.size() == 2 * axes.size(), "there should be {} pads, but they are {}",
            2 * axes.size(), pads);
    for (const Dim pad : pads) {
      require(pad.value_or(0) >= -max_elements && pad.value_or(0) <= max_elements,
              "the pads {} are too large; the limit is {}", pads, max_elements);
    }
    std::vector<Margins> result(io.rank(0));
    for (std::size_t i = 0; i < axes.size(); ++i) {
      result[axes[i]] = {pads[i], pads[axes.size() + i]};
    }
    return result;
  }

  static Kept kept(Index size, Margins m) {
    const Index start = std::max<Index>(-m.before.value(), 0);
    const Index count = size - start + std::min<Index>(m.after.value(), 0);
    return {start, count, m.before.value() + start};
  }

  static bool has_fill(const Operands& io) { return io.has(2) && io.size(2) > 0; }

  void infer(Inference& io) const override {
    const DType dtype = element_type(io, 0);
    io.set_dtype(0, dtype);
    io.set(0, dtype, Dims(io.rank(0)));
    const std::vector<Margins> all = margins(io);
    Dims dims = io.dims(0);
    for (std::size_t axis = 0; axis < dims.size(); ++axis) {
      const Dim size = dims[axis];
      const Margins m = all[axis];
      dims[axis] = size + m.before + m.after;
      if (!dims[axis].known()) continue;
      require(dims[axis].value() >= 0, "the pads {} and {} crop more than the {} of axis {}",
              m.before, m.after, size, axis);
      require(mode == Mode::constant || dims[axis] == 0 || kept(size.value(), m).count > 0,
              "axis {} has no elements to pad with; only the mode 'constant' needs none", axis);
    }
    io.set(0, dtype, std::move(dims));
    if (!has_fill(io)) return;
    require(io.size(2) == 1 && io.dtype(2) == io.dtype(0),
            "the value to pad with should be one {}, but is {}", dtype, to_string(io.type(2)));
  }

  Index source(Kept k, Index position) const {
    const Index i = position - k.target;
    if (i >= 0 && i < k.count) return k.start + i;
    const auto modulo = [i](Index period) { return (i % period + period) % period; };
    switch (mode) {
      case Mode::edge: return k.start + (i < 0 ? 0 : k.count - 1);
      case Mode::wrap: return k.start + modulo(k.count);
      case Mode::reflect: {
        const Index period = std::max<Index>(2 * (k.count - 1), 1);
        return k.start + std::min(modulo(period), period - modulo(period));
      }
      default: return cpu::Remap::outside;
    }
  }

  Kernel prepare(Binding& io) const override {
    const Shape x = io.shape(0);
    std::vector<Kept> axes;
    std::bitset<max_rank> padded;
    for (const Margins m : margins(io)) {
      padded[axes.size()] = m.before != 0 || m.after != 0;
      axes.push_back(kept(x[axes.size()], m));
    }
    if (padded.none()) return io.view();
    io.describe("remap");
    cpu::Remap remap(io.dtype(0), x, io.out_shape(), padded);
    io.scratch(remap.scratch_bytes());
    return [this, remap = std::move(remap), axes = std::move(axes),
            filled = has_fill(io)](const Frame& f) {
      const auto choose = [&](int axis, std::span<Index> sources) {
        const Kept k = axes[axis];
        for (Index i = 0; i < std::ssize(sources); ++i) sources[i] = source(k, i);
      };
      remap.run(f.pool, choose, f.in(0), filled ? f.in(2) : nullptr, f.out(), f.scratch<Index>());
    };
  }

  Vars gradient(Backward& io) const override {
    if (mode != Mode::constant) return gradient_of_picks(io);
    return {call(Op::Pad, {io.gradient(), 0.0 - io[1], {}, io[3]})};
  }
};

}  // namespace

Table padding_table() { return {define<Pad>("Pad", {2, 4}, keeps_half)}; }

}  // namespace skerry::ops
