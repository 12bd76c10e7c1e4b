#pragma once

// The primitives that only move elements, and so serve any element type.

#include "core/base/geometry/strides.h"
#include "core/ops/table.h"

namespace skerry::ops {

/// Whether a tensor is known to be small enough to have its elements tracked.
bool is_trackable(const Dims& dims);

/// The elements of `shape`, in row-major order, that lie in `elements` at `from`.
Dims pick_elements(const Dims& elements, const Shape& shape, const StridedLayout& from);

/// An operator whose output is input 0, read with strides. It is a view if they are dense.
struct StridedRead : Operator {
  struct Pattern {
    Shape shape;  ///< Of the output's size
    StridedLayout from;
  };

  /// May first set what it knows, and then throw `NotYetKnown`.
  virtual Dims dims(Inference& io) const = 0;

  /// `out` is what `dims` gave, and is not empty.
  virtual Pattern pattern(const Operands& io, Shape out) const = 0;

  void infer(Inference& io) const final;
  const std::type_info& kernel_key() const final { return typeid(StridedRead); }
};

/// Where `count` positions of an axis, from `first` on, lie in a dense tensor. The part is a
/// matrix.
StridedRead::Pattern part_along(const Shape& whole, int axis, Index first, Index count);

/// An operator whose output is the elements of input 0 under another shape. It needs no kernel.
struct View : Operator {
  const std::type_info& kernel_key() const final { return typeid(View); }

  virtual Dims dims(const Inference& io) const = 0;

  void infer(Inference& io) const final {
    io.set_dtype(0, io.type(0).dtype);
    io.set(0, io.type(0).dtype, dims(io));
    if (const Dims* elements = io.tracked(0)) io.track(*elements);
  }

  Vars gradient(Backward& io) const final { return {reshape_like(io.gradient(), io[0])}; }
};

struct Concat final : Operator {
  Index axis;

  explicit Concat(const Attributes& a) : axis(a.integer("axis")) {}

  void infer(Inference& io) const override;

  Vars gradient(Backward& io) const override {
    const int along = normalize_axis(axis, io.rank(0));
    Vars sizes;
    for (int i = 0; i < io.inputs(); ++i) sizes.push_back(shape_of(io[i], along, along + 1));
    return io.builder.add(Op::Split, {io.gradient(), concat(sizes, 0)}, {{"axis", along}},
                          io.inputs());
  }
};

struct Split final : Operator {
  Index axis;
  std::optional<Index> count;  // If given, the last part may be smaller

  explicit Split(const Attributes& a) : axis(a.integer("axis", 0)) {
    if (a.has("num_outputs")) count = a.integer("num_outputs");
  }

  static Vars upgrade(Expansion& io) { return attributes_to_inputs(io, 13, 1, {"split"}); }

  Dims sizes(const Operands& io, Dim whole) const;
  void infer(Inference& io) const override;
  Vars gradient(Backward& io) const override;
};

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

  static std::vector<Margins> margins(const Operands& io);

  static Kept kept(Index size, Margins m) {
    const Index start = std::max<Index>(-m.before.value(), 0);
    const Index count = size - start + std::min<Index>(m.after.value(), 0);
    return {start, count, m.before.value() + start};
  }

  static bool has_fill(const Operands& io) { return io.has(2) && io.size(2) > 0; }

  void infer(Inference& io) const override;
  Vars gradient(Backward& io) const override;
};

struct Gather final : Operator {
  Index axis;

  explicit Gather(const Attributes& a) : axis(a.integer("axis", 0)) {}

  /// The byte of input 0 where the result starts, if it is known to be one dense slice.
  std::optional<Index> view_offset(const Operands& io) const;

  void infer(Inference& io) const override;
  Vars gradient(Backward& io) const override;
};

}  // namespace skerry::ops
