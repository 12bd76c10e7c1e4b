#pragma once

// The primitives that read or write elements at positions which indices, or a rule, name.

#include "core/ops/common/window_attributes.h"
#include "core/ops/table.h"

namespace skerry::ops {

/// An operator whose input 1 holds indices into input 0.
struct Indexed : Operator {
  enum class By {
    element,  ///< Each index replaces its own position along `axis`
    tuple,    ///< The last axis holds tuples, which select along the axes after the `batch_axes`
  };

  By by;
  Index axis;
  Index batch_axes;

  Indexed(const Attributes& a, By by)
      : by(by), axis(a.integer("axis", 0)), batch_axes(a.integer("batch_dims", 0)) {}

  /// The shape of what the indices select.
  Dims selected(const Operands& io) const;
};

/// GatherElements and GatherND.
struct IndexedGather final : Indexed {
  using Indexed::Indexed;

  void infer(Inference& io) const override {
    io.set_dtype(0, element_type(io, 0));
    require_indices(io, 1);
    io.set(0, io.type(0).dtype, selected(io));
  }

  Vars gradient(Backward& io) const override;
};

/// ScatterElements and ScatterND. Updates apply in order, so repeated indices give one result.
struct Scatter final : Indexed {
  enum class Merge { none, add, mul, max, min, mean };

  Merge merge;

  Scatter(const Attributes& a, By by);
  static Vars upgrade(Expansion& io);
  void infer(Inference& io) const override;
  Vars gradient(Backward& io) const override;
};

struct Trilu final : Operator {
  bool upper;

  explicit Trilu(const Attributes& a) : upper(a.flag("upper", true)) {}

  void infer(Inference& io) const override {
    element_type(io, 0);
    io.set_like(0, 0);
    require_indices(io, 1);
    require_one(io, 1);
    require(io.rank(0) >= 2, "the input should have at least 2 axes");
  }

  Vars gradient(Backward& io) const override {
    return {call(Op::Trilu, {io.gradient(), io[1]}, io.attributes)};
  }
};

struct OneHot final : Operator {
  Index axis;
  bool wraps;  // Negative indices count from the end

  explicit OneHot(const Node& node)
      : axis(node.attributes.integer("axis", -1)), wraps(node.opset >= 11) {}

  static Dim depth(const Operands& io);

  void infer(Inference& io) const override {
    io.set_dtype(0, element_type(io, 2));
    require_dims(io, 2, {2});
    require(is_float(io.dtype(0)) || is_integer(io.dtype(0)), "the indices should be numbers");
    Dims dims = io.dims(0);
    dims.insert(dims.begin() + normalize_axis(axis, io.rank(0) + 1), depth(io));
    io.set(0, io.type(2).dtype, std::move(dims));
  }
};

struct ReverseSequence final : Operator {
  Index batch_axis;

  explicit ReverseSequence(const Attributes& a) : batch_axis(a.integer("batch_axis", 1)) {
    require((batch_axis == 0 || batch_axis == 1) && a.integer("time_axis", 0) == 1 - batch_axis,
            "one of 'batch_axis' and 'time_axis' should be 0, and the other 1");
  }

  void infer(Inference& io) const override {
    element_type(io, 0);
    io.set_like(0, 0);
    require_indices(io, 1);
    require(io.rank(0) >= 2, "the input should have at least 2 axes");
    require_dims(io, 1, {io.dims(0)[batch_axis]});
  }

  Vars gradient(Backward& io) const override {
    return {call(Op::ReverseSequence, {io.gradient(), io[1]}, io.attributes)};
  }
};

struct TensorScatter final : Operator {
  Index axis;
  bool circular;

  explicit TensorScatter(const Attributes& a)
      : axis(a.integer("axis", -2)), circular(a.choice("mode", {"linear", "circular"}) == 1) {}

  void infer(Inference& io) const override;
};

struct Col2Im final : Operator {
  WindowAttributes window;

  explicit Col2Im(const Attributes& a) : window(a) {}

  void infer(Inference& io) const override;
};

/// The indices are flat positions in the whole output.
struct MaxUnpool final : Operator {
  WindowAttributes window;

  explicit MaxUnpool(const Attributes& a) : window(a) {}

  void infer(Inference& io) const override;
};

}  // namespace skerry::ops
