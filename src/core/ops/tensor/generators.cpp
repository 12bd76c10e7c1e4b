// Operators that make a tensor out of a shape or a few numbers.

#include <algorithm>
#include <cmath>

#include "core/base/convert.h"
#include "core/ops/common/movement.h"
#include "core/ops/table.h"

namespace skerry::ops {
namespace {

/// An operator whose result is numbers that its input's shape gives.
struct Measure : Operator {
  int rank;

  explicit Measure(int rank) : rank(rank) {}

  virtual Dims measure(const Operands& io) const = 0;

  void infer(Inference& io) const final {
    io.set(0, DType::i64, Dims(rank));
    element_type(io, 0);
    Dims numbers = measure(io);
    io.set(0, DType::i64, Dims(rank, std::ssize(numbers)));
    io.track(std::move(numbers));
  }

  Kernel prepare(Binding& io) const final {
    return [numbers = to_shape(measure(io))](const Frame& f) {
      std::ranges::copy(numbers, f.out<Index>());
    };
  }
};

struct ShapeOf final : Measure {
  Index start;
  Index end;

  explicit ShapeOf(const Attributes& a)
      : Measure(1), start(a.integer("start", 0)), end(a.integer("end", max_rank)) {}

  Dims measure(const Operands& io) const override {
    const Dims& x = io.dims(0);
    const auto at = [&](Index axis) {
      return x.begin() + std::clamp<Index>(axis < 0 ? axis + io.rank(0) : axis, 0, io.rank(0));
    };
    return {at(start), std::max(at(start), at(end))};
  }
};

struct Size final : Measure {
  Size() : Measure(0) {}

  Dims measure(const Operands& io) const override { return {product(io.dims(0))}; }
};

struct ConstantOfShape final : Operator {
  Tensor value;

  explicit ConstantOfShape(const Attributes& a)
      : value(a.has("value") ? a.tensor("value") : Tensor::zeros(DType::f32, {})) {
    require(value.size() == 1, "the attribute 'value' should hold one element, but is {}",
            type_text(value));
  }

  void infer(Inference& io) const override {
    io.set_dtype(0, value.dtype());
    const Dims dims = sizes_in(io, 0);
    io.set(0, value.dtype(), dims);
    if (value.dtype() == DType::i64 && is_trackable(dims)) {
      io.track(Dims(product(dims).value(), to_ints(value)[0]));
    }
  }

  Kernel prepare(Binding& io) const override {
    io.describe("fill");
    cpu::StridedCopy fill(io.kernels(), value.dtype(), {io.out_size()}, {{0}}, {{1}});
    return [this, fill = std::move(fill)](const Frame& f) {
      fill.run(f.pool, value.bytes(), f.out());
    };
  }
};

/// Floats are computed in float64, which serves every `stash_type`.
struct Range final : Operator {
  static Index float_count(double start, double limit, double delta) {
    const double count = std::ceil((limit - start) / delta);
    require(delta != 0 && count <= max_elements,
            "the range from {} to {} in steps of {} should have at most {} elements", start, limit,
            delta, max_elements);
    return static_cast<Index>(std::max(count, 0.0));
  }

  static Index integer_count(Index start, Index limit, Index delta) {
    require(delta != 0, "the step of a range should not be 0");
    if (delta > 0 ? limit <= start : limit >= start) return 0;
    const auto distance = [](Index a, Index b) {
      return static_cast<std::uint64_t>(std::max(a, b)) - std::min(a, b);
    };
    const std::uint64_t steps = (distance(start, limit) - 1) / distance(0, delta);
    require(steps < max_elements,
            "the range from {} to {} in steps of {} should have at most {} elements", start, limit,
            delta, max_elements);
    return static_cast<Index>(steps) + 1;
  }

  template <class F>
  static auto visit(DType dtype, F&& f) {
    return visit_among<float, double, std::int64_t, std::int32_t, std::int16_t>(dtype, f);
  }

  void infer(Inference& io) const override {
    const DType dtype = io.common_dtype(0, 2);
    visit(dtype, [](auto) {});
    io.set(0, dtype, Dims(1));
    if (is_float(dtype)) return io.set(0, dtype, {float_count(io.real(0), io.real(1), io.real(2))});
    const Index start = io.integer(0);
    const Index delta = io.integer(2);
    if (start == 0 && delta == 1 && io.size(1) == 1 && io.elements(1)[0].is_symbol()) {
      return io.set(0, dtype, io.elements(1));
    }
    const Index count = integer_count(start, io.integer(1), delta);
    io.set(0, dtype, {count});
    if (count > max_tracked_elements) return;
    Dims elements;
    for (Index i = 0; i < count; ++i) elements.emplace_back(element(start, delta, i));
    io.track(std::move(elements));
  }

  template <class T>
  static T element(T start, T delta, Index i) {
    using Wide = std::conditional_t<std::is_floating_point_v<T>, double, std::uint64_t>;
    return static_cast<T>(Wide(start) + Wide(i) * Wide(delta));
  }

  Kernel prepare(Binding& io) const override {
    return visit(io.out_dtype(), [count = io.out_size()]<class T>(T) -> Kernel {
      return [count](const Frame& f) {
        const T start = *f.in<T>(0);
        const T delta = *f.in<T>(2);
        T* out = f.out<T>();
        for (Index i = 0; i < count; ++i) out[i] = element(start, delta, i);
      };
    });
  }
};

}  // namespace

Table generators_table() {
  return {
      define<ShapeOf>("Shape", {1}, keeps_half),
      define<Size>("Size", {1}, keeps_half),
      define<ConstantOfShape>("ConstantOfShape", {1}, keeps_half),
      define<Range>("Range", {3}),
  };
}

}  // namespace skerry::ops
