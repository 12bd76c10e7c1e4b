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

  /// How each item of the indices, which is one index or one tuple, names a run of the data.
  struct Runs {
    Shape items;
    Shape strides;                               ///< What an item's own position adds to its offset
    std::vector<std::pair<Index, Index>> tuple;  ///< The size and stride of each selected axis
    Index length = 1;
  };
  Runs runs(const Operands& io) const;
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

  /// For bools, a sum is a maximum and a product a minimum.
  Merge merge_for(DType dtype) const {
    if (dtype != DType::boolean) return merge;
    return merge == Merge::add ? Merge::max : merge == Merge::mul ? Merge::min : merge;
  }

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

  static void check_length(Index length, Index steps) {
    require(length >= 0 && length <= steps, "the length {} should be from 0 to {}", length, steps);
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

  /// For a cache that is not circular.
  static void check_start(Index start, Index steps, Index size) {
    require(start >= 0 && start <= size - steps,
            "{} steps from the index {} are out of range for a cache of {}", steps, start, size);
  }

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

  static void check_index(Index index, Index size) {
    require(index >= 0 && index < size, "the index {} is out of range for {} elements", index,
            size);
  }

  void infer(Inference& io) const override;
};

}  // namespace skerry::ops
