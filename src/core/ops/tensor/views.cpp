// Operators that pass their input's elements on unchanged, at no cost.

#include <algorithm>

#include "core/base/convert.h"
#include "core/ops/common/expansions.h"
#include "core/ops/table.h"
#include "core/ops/tensor/movement.h"

namespace skerry::ops {
namespace {

Vars expand_identity(Expansion& io) { return {io[0]}; }

/// `product(above) / product(below)`, after cancelling the symbols that both have.
Dim quotient(Dims above, Dims below) {
  for (Dim& dim : below) {
    const auto twin = std::ranges::find(above, dim);
    if (dim.is_symbol() && twin != above.end()) *twin = dim = 1;
  }
  return product(above) / product(below);
}

struct Reshape final : View {
  bool allow_zero;

  explicit Reshape(const Attributes& a) : allow_zero(a.flag("allowzero")) {}

  Dims dims(const Inference& io) const override {
    const Dims wanted = io.elements(1);
    const Dims x = io.type(0).dims.value_or(Dims(wanted.size()));
    const auto check = [&](bool ok) { require(ok, "cannot reshape {} to {}", x, wanted); };
    Dims result = wanted;
    for (std::size_t axis = 0; axis < result.size(); ++axis) {
      check(wanted[axis].value_or(0) >= -1);
      // An open size may turn out to be 0, which stands for the input's size at that position.
      if (wanted[axis].is_symbol() && !allow_zero && axis < x.size() && x[axis] != wanted[axis])
        result[axis] = Dim();
      if (wanted[axis] != 0 || allow_zero) continue;
      check(axis < x.size());
      result[axis] = x[axis];
    }
    check(std::ranges::count(result, Dim(-1)) <= 1);
    if (const auto open = std::ranges::find(result, Dim(-1)); open != result.end()) {
      *open = 1;
      check(product(result) != 0);
      *open = io.type(0).dims ? quotient(x, result) : Dim();
    }
    check(!io.type(0).dims || !product(x).conflicts(product(result)));
    return result;
  }
};

struct Flatten final : View {
  Index axis;

  explicit Flatten(const Attributes& a) : axis(a.integer("axis", 1)) {}

  Dims dims(const Inference& io) const override {
    if (!io.type(0).dims) return Dims(2);
    const std::span<const Dim> x = io.dims(0);
    const int split = axis == io.rank(0) ? io.rank(0) : normalize_axis(axis, io.rank(0));
    return {product(x.first(split)), product(x.subspan(split))};
  }
};

struct Squeeze final : View {
  static Vars upgrade(Expansion& io) { return attributes_to_inputs(io, 13, 1, {"axes"}); }

  Dims dims(const Inference& io) const override {
    const Dims& x = io.dims(0);
    const Ints axes = io.has(1) ? normalize_axes(io.ints(1), io.rank(0)) : Ints();
    Dims result;
    for (int axis = 0; axis < io.rank(0); ++axis) {
      const bool dropped = axes.empty() ? x[axis].value() == 1 : std::ranges::count(axes, axis) > 0;
      require(!dropped || !x[axis].conflicts(1), "cannot squeeze axis {} of {}", axis, x);
      if (!dropped) result.push_back(x[axis]);
    }
    return result;
  }
};

struct Unsqueeze final : View {
  static Vars upgrade(Expansion& io) { return attributes_to_inputs(io, 13, 1, {"axes"}); }

  Dims dims(const Inference& io) const override {
    const Dims axes = io.elements(1);
    const int rank = io.rank(0) + static_cast<int>(axes.size());
    if (!all_known(axes)) return Dims(rank);
    Ints sorted = normalize_axes(to_shape(axes), rank);
    std::ranges::sort(sorted);
    Dims result = io.dims(0);
    for (const Index axis : sorted) result.insert(result.begin() + axis, 1);
    return result;
  }
};

/// At inference it drops nothing.
struct Dropout final : Operator {
  static Vars keep_all(Expansion& io, DType mask) {
    if (io.outputs() < 2) return {io[0]};
    const Tensor one = scalar_tensor(1, mask).reshaped({1});
    return {io[0], call(Op::ConstantOfShape, {shape_of(io[0])}, {{"value", one}})};
  }

  /// Before opset 10 the mask has the input's type.
  static Vars upgrade(Expansion& io) {
    return io.node().opset < 10 && io.outputs() > 1 ? keep_all(io, io.dtype(0)) : Vars();
  }

  void infer(Inference& io) const override {
    io.set_like(0, 0);
    io.set(1, Type{DType::boolean, io.type(0).dims});
  }

  Vars expand(Expansion& io) const override {
    if (io.has(2) && io.real(2) != 0) {
      const double ratio = io.has(1) ? io.real(1) : 0.5;
      require(ratio == 0,
              "training mode with a ratio of {} is not supported; export the model for inference",
              static_cast<float>(ratio));
    }
    return keep_all(io, DType::boolean);
  }
};

}  // namespace

Table views_table() {
  return {
      define<expand_identity>("Identity", {1}, keeps_half),
      define<Reshape>("Reshape", {2}, keeps_half),
      define<Flatten>("Flatten", {1}, keeps_half),
      define<Squeeze>("Squeeze", {1, 2}, keeps_half),
      define<Unsqueeze>("Unsqueeze", {2}, keeps_half),
      define<Dropout>("Dropout", {1, 3}, keeps_half),
  };
}

}  // namespace skerry::ops
