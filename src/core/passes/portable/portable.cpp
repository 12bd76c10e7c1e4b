// The engine's own passes end in lowered nodes, which no file can hold. These passes use the same
// rewriter and rules, but keep to ONNX's operators, for the quantizer and for whatever writes a
// model.

#include "core/passes/portable/portable.h"

#include "core/base/text.h"
#include "core/graph/names.h"
#include "core/passes/match.h"
#include "core/passes/rules.h"
#include "core/passes/subgraphs.h"

namespace skerry::passes {
namespace {

/// `recognize`, but for SiLU. Few engines have Swish, so it keeps its two nodes and their names.
Vars recognize_common(Rewriter& r, const Node& node) {
  Vars outputs = recognize(r, node);
  if (outputs.empty()) return {};
  const Node* scaled = r.producer(outputs[0], Op::Mul);
  return r.producer(scaled != nullptr ? r.in(*scaled, 0) : outputs[0], Op::Swish) != nullptr
             ? Vars()
             : outputs;
}

/// Undoes what the writer spelled out. So it simplifies only the square in a normalization, and
/// folds only the scale and the shift after one.
Vars join_parts(Rewriter& r, const Node& node) {
  if (node.op == Op::Pow && r.producer(r.in(node, 0), Op::Sub) != nullptr) return simplify(r, node);
  const bool follows_normalization = (node.op == Op::Mul || node.op == Op::Add) &&
                                     r.producer(r.in(node, 0), Op::LayerNormalization) != nullptr;
  const Vars folded = follows_normalization ? fold_into_layers(r, node) : Vars();
  return folded.empty() ? recognize_common(r, node) : folded;
}

/// Folds `alpha` and `beta` into constant operands, and gives the bias one value for each column.
Vars plain_gemm(Rewriter& r, const Node& gemm) {
  Attributes a = gemm.attributes;
  Vars inputs = r.inputs_of(gemm);
  for (const int i : {1, 2}) {
    const std::string_view factor = i == 1 ? "alpha" : "beta";
    if (!r.in(gemm, i).is_constant() || a.real(factor, 1) == 1 || a.real(factor, 1) == 0) continue;
    inputs[i] = inputs[i] * a.real(factor);
    a.erase(factor);
  }
  const Var y = r.out(gemm);
  if (r.in(gemm, 2).is_constant() && runs_along(inputs[2], y, -1) &&
      inputs[2].dims() != Dims{y.dims()[1]}) {
    inputs[2] = as_row(inputs[2], y.dims()[1].value());
  }
  return inputs == r.inputs_of(gemm) ? Vars() : rebuild(r, gemm, inputs, a);
}

/// Adds a constant row to the bias of the product that computes `y`.
Vars fold_into_bias(Rewriter& r, Var y, Var shift) {
  if (!shift.is_constant() || !runs_along(shift, y, -1)) return {};
  if (const Node* gemm = r.sole_producer(y, Op::Gemm)) {
    const Var bias = r.in(*gemm, 2);
    if (bias && (!bias.is_constant() || gemm->attributes.real("beta", 1) != 1)) return {};
    Attributes a = gemm->attributes;
    a.erase("beta");
    return rebuild(r, *gemm, {r.in(*gemm, 0), r.in(*gemm, 1), bias ? bias + shift : shift}, a);
  }
  const Node* add = r.sole_producer(y, Op::Add);
  if (add == nullptr) return {};
  for (const auto& [product, bias] : both_orders(r, *add)) {
    if (r.producer(product, Op::MatMul) != nullptr && bias.is_constant())
      return rebuild(r, *add, {product, bias + shift}, {});
  }
  return {};
}

Vars fold(Rewriter& r, const Node& node) {
  if (!is_f32(r.out(node))) return {};
  if (node.op == Op::Gemm) return plain_gemm(r, node);
  if (Vars outputs = fold_into_layers(r, node); !outputs.empty()) return outputs;
  if (node.op != Op::Add) return {};
  for (const auto& [y, shift] : both_orders(r, node)) {
    if (Vars outputs = fold_into_bias(r, y, shift); !outputs.empty()) return outputs;
  }
  return {};
}

Vars spell_out_swish(Rewriter& r, const Node& node) {
  if (node.op != Op::Swish) return {};
  const Var x = r.in(node, 0);
  const float alpha = node.attributes.real("alpha", 1);
  return {x * call(Op::Sigmoid, {alpha == 1 ? x : x * alpha})};
}

/// Copies all weights out of the model's file, and clears the rewriter's marks.
void finish(Graph& graph) {
  own_constants(graph);
  for (Node& node : graph.nodes) node.deferred = false;
  name_uniquely(graph);
  verify(graph);
}

}  // namespace

void make_portable(Graph& graph, const PassOptions& options) {
  const Strings unsupported = unsupported_operators(graph);
  require(unsupported.empty(),
          "it uses operators that Skerry does not support: {}; export it without them",
          join(unsupported));
  Rewriter rewriter(graph, options, normalize_portably);
  rewriter.sweep(first_of<spell_out_swish>);
  if (options.optimize) {
    rewriter.sweep(first_of<simplify, recognize_common>);
    rewriter.sweep(first_of<fold>);
  }
  finish(graph);
}

void join_spelled_out(Graph& graph, const PassOptions& options) {
  Rewriter(graph, options, normalize_portably).sweep(first_of<join_parts>);
  finish(graph);
}

}  // namespace skerry::passes
