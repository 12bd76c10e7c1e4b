#pragma once

// What several rules ask about a graph, and the small pieces that they build.

#include <array>

#include "core/base/math/activation.h"
#include "core/ops/lowered.h"
#include "core/ops/lowered/expression.h"
#include "core/ops/lowered/products.h"
#include "core/passes/rewriter.h"

namespace skerry::passes {

inline bool is_f32(Var x) { return x && x.type().dtype == DType::f32; }

inline bool only_reshapes(const OpType& op) {
  return op.is_any_of({Op::Reshape, Op::Flatten, Op::Squeeze, Op::Unsqueeze});
}

/// The number in a float32 constant that broadcasts to `other` and leaves its shape alone.
std::optional<float> scalar_for(Var constant, Var other);

/// Whether `v` has one element for each position along `axis` of `x`, or just one, so that it
/// broadcasts to `x` and leaves its shape alone. `axis` may be negative.
bool runs_along(Var v, Var x, int axis);

/// `v`, for which `runs_along` holds, with rank 1 and `size` elements.
Var as_row(Var v, Index size);

/// What the node applies to its first input, if a kernel can fuse that.
std::optional<Activation> activation_of(Rewriter& r, const Node& node);

/// The two inputs of a commutative node, in both orders.
std::array<std::pair<Var, Var>, 2> both_orders(Rewriter& r, const Node& node);

/// Whether a float32 constant has no infinity or NaN.
bool is_finite(Var constant);

/// The elements of a constant of integers. Throws `NotYetKnown` for any other value.
Ints constant_ints(Var x);

/// Input 0 of the node that computes `y`, if its operator is `op`.
inline Var input_behind(Rewriter& r, Var y, const OpType& op) {
  const Node* node = r.producer(y, op);
  return node != nullptr ? r.in(*node, 0) : Var();
}

/// What a reduction reads, and along which axes. `input` is none if there is no such reduction.
struct ReducedInput {
  Var input;
  Ints axes;
};

/// The reduction by `op` that computes `y`, if it keeps its axes and they are constant.
ReducedInput reduction_behind(Rewriter& r, Var y, const OpType& op);

/// The arithmetic that layer, instance and group normalization have in common.
struct Standardization {
  Var x;
  Ints axes;  ///< Of the mean and the variance
  float epsilon;
};

/// Matches `deviation` as `x - mean(x)`, and `spread` as `sqrt(variance(x) + epsilon)`.
std::optional<Standardization> standardization(Rewriter& r, Var deviation, Var spread);

/// The permutation of a Transpose.
Ints perm_of(Rewriter& r, const Node& transpose);

Ints inverse(const Ints& perm);

/// A Transpose that all who ask for the same one in a sweep share.
Var shared_transpose(Rewriter& r, Var x, const Ints& perm);

/// The permutation from ONNX's layout to channels-last.
Ints to_channels_last(int rank);

/// `x`, which has `rank` axes, with its channels last. Layers that read the same `x` share this.
inline Var channels_last(Rewriter& r, Var x, int rank) {
  return shared_transpose(r, x, to_channels_last(rank));
}

/// A Reshape with a constant shape, or none if the sizes that are not known do not allow that.
/// With `may_infer`, one may be left to -1 even where an empty input would make that ambiguous.
Var reshape_to(Var x, const Dims& dims, bool may_infer = false);

/// Adds a copy of `node` with other inputs and attributes.
Vars rebuild(Rewriter& r, const Node& node, const Vars& inputs, Attributes attributes,
             Rewriter::Again again = Rewriter::Again::yes);

/// A node of the lowered `op` that has the name of `node`. With `ops::emit` it would get the name
/// of the node that the rule is looking at.
template <class T>
Var rebuild_as(T op, Rewriter& r, const Node& node, const Vars& inputs, std::string label,
               Rewriter::Again again = Rewriter::Again::yes) {
  Node copy = ops::lowered_node(std::make_shared<ops::LoweredAs<T>>(std::move(op)), inputs,
                                std::move(label));
  copy.name = node.name;
  return r.add(std::move(copy), 1, again)[0];
}

// For rules that take expressions apart, in the shared passes and in back ends.

/// Whether `part` is known to have one element along an axis where `whole` may have more.
bool is_broadcast(Var part, Var whole);

/// Gives the last step of `expression`, without its reduction. `values` has an entry for each step:
/// its value if that is in the graph, as every input's must be, and else none. Only the steps that
/// are still needed become a node.
Var emit_steps(const ops::Expression& expression, const Vars& values);

/// The `values` of a node's steps before any is computed.
Vars input_values(Rewriter& r, const Node& node, const ops::Expression& expression);

/// The value of a step that is in the graph or is a number, and else none.
Var value_of(Rewriter& r, const ops::Expression& expression, const Vars& values, int step);

/// Has a product read the source of one transposed operand, and tells whether it could. The left
/// operand must keep dense rows. The right one is packed, and so may have dense columns instead.
bool absorb_transposed_input(Rewriter& r, ops::BatchedMatMul& product, Vars& inputs);

/// A rule for back ends: gives a layer's prologue and epilogue nodes of their own. Rules that see
/// those nodes can then merge back the steps that a kernel takes.
Vars split_off_expressions(Rewriter& r, const Node& node);

}  // namespace skerry::passes
