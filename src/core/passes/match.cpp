#include "core/passes/match.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/base/convert.h"
#include "core/ops/math/elementwise.h"
#include "core/ops/registry.h"

namespace skerry::passes {

std::optional<float> scalar_for(Var constant, Var other) {
  if (!constant.is_constant() || !is_f32(constant) || product(constant.dims()) != 1)
    return std::nullopt;
  if (constant.rank() > std::max(other.type().rank(), 0)) return std::nullopt;
  return constant.constant()->values<float>()[0];
}

bool runs_along(Var v, Var x, int axis) {
  if (!v.type().concrete() || v.rank() > x.type().rank() || x.rank() == 0) return false;
  const int from_end = axis < 0 ? -axis : x.rank() - axis;
  const Dim size = x.dims().end()[-from_end];
  const Dim count = product(v.dims());
  return size.known() && (count == 1 || (count == size && v.rank() >= from_end &&
                                         v.dims().end()[-from_end] == size));
}

Var as_row(Var v, Index size) {
  const Var flat = reshape(v, {-1});
  return flat.dims()[0] == size ? flat : call(Op::Expand, {flat, v.builder->ints({size})});
}

std::optional<Activation> activation_of(Rewriter& r, const Node& node) {
  const std::shared_ptr<const ops::Operator> op = ops::make_operator(node);
  const auto* activator = dynamic_cast<const ops::Activator*>(op.get());
  ops::GraphFacts facts(r.graph());
  return activator != nullptr ? activator->activation({node, facts}) : std::nullopt;
}

std::array<std::pair<Var, Var>, 2> both_orders(Rewriter& r, const Node& node) {
  return {{{r.in(node, 0), r.in(node, 1)}, {r.in(node, 1), r.in(node, 0)}}};
}

bool is_finite(Var constant) {
  return std::ranges::all_of(constant.constant()->values<float>(),
                             [](float x) { return std::isfinite(x); });
}

Ints constant_ints(Var x) {
  if (!x.is_constant()) throw NotYetKnown();
  return to_ints(*x.constant());
}

ReducedInput reduction_behind(Rewriter& r, Var y, const OpType& op) {
  const Node* node = r.producer(y, op);
  if (node == nullptr || !node->attributes.flag("keepdims", true) || !r.in(*node, 1).is_constant())
    return {};
  return {r.in(*node, 0), ops::normalize_axes(constant_ints(r.in(*node, 1)), y.rank())};
}

std::optional<Standardization> standardization(Rewriter& r, Var deviation, Var spread) {
  const Node* subtract = r.producer(deviation, Op::Sub);
  const Node* add = r.producer(input_behind(r, spread, Op::Sqrt), Op::Add);
  if (subtract == nullptr || add == nullptr) return {};
  const Var x = r.in(*subtract, 0);
  const auto mean = reduction_behind(r, r.in(*subtract, 1), Op::ReduceMean);
  const auto variance = reduction_behind(r, r.in(*add, 0), Op::ReduceMean);
  const Node* square = r.producer(variance.input, Op::Mul);
  const auto epsilon = scalar_for(r.in(*add, 1), x);
  if (!epsilon || mean.input != x || mean.axes != variance.axes || square == nullptr ||
      square->inputs != ValueIds(2, deviation.id)) {
    return {};
  }
  return Standardization{x, mean.axes, *epsilon};
}

Ints perm_of(Rewriter& r, const Node& transpose) {
  Ints perm = transpose.attributes.ints("perm");
  if (perm.empty()) {
    perm.resize(r.in(transpose, 0).rank());
    std::iota(perm.rbegin(), perm.rend(), 0);
  }
  return ops::normalize_axes(perm, static_cast<int>(perm.size()));
}

Ints inverse(const Ints& perm) {
  Ints result(perm.size());
  for (std::size_t i = 0; i < perm.size(); ++i) result[perm[i]] = static_cast<Index>(i);
  return result;
}

Var shared_transpose(Rewriter& r, Var x, const Ints& perm) {
  return r.shared(format("Transpose {} {}", x.id, perm), [&] { return transpose(x, perm); });
}

Ints to_channels_last(int rank) {
  Ints perm(rank);
  std::iota(perm.begin() + 1, perm.end(), 2);
  perm.back() = 1;
  return perm;
}

Var reshape_to(Var x, const Dims& dims, bool may_infer) {
  Ints shape;
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] == 0) return {};
    const bool copied = axis < x.dims().size() && x.dims()[axis] == dims[axis];
    shape.push_back(dims[axis].value_or(copied ? 0 : -1));
  }
  const auto inferred = std::ranges::count(shape, -1);
  const bool ambiguous = inferred == 1 && std::ranges::count(shape, 0) > 0 && !may_infer;
  return inferred > 1 || ambiguous ? Var() : reshape(x, shape);
}

Vars rebuild(Rewriter& r, const Node& node, const Vars& inputs, Attributes attributes,
             Rewriter::Again again) {
  Node copy{node.op, node.name, node.opset, {}, {}, std::move(attributes)};
  copy.lowered = node.lowered;
  copy.label = node.label;
  for (const Var input : inputs) copy.inputs.push_back(input.id);
  return r.add(std::move(copy), static_cast<int>(node.outputs.size()), again);
}

}  // namespace skerry::passes
