// A portable graph keeps composites such as LSTM whole, but many of them learn their output types
// only by expanding. So each node is also copied into a scratch graph and rewritten there as the
// engine would, which gives its types and any constant results.

#include <algorithm>

#include "core/onnx/downgrade.h"
#include "core/onnx/opsets.h"
#include "core/ops/common/attention.h"
#include "core/ops/inference.h"
#include "core/ops/registry.h"
#include "core/passes/match.h"
#include "core/passes/portable/portable.h"
#include "core/passes/subgraphs.h"

namespace skerry::passes {
namespace {

/// A folded value is stored in the file, so it may not be much larger than what it came from.
constexpr std::size_t most_stored_bytes = std::size_t{1} << 20;
constexpr std::size_t most_stored_growth = 8;

/// Thrown at a lowered operator, to end the expansion that needs it.
struct NotStandard {};

Vars expanded(ops::Expansion& io) { return ops::make_operator(io.node())->expand(io); }

/// Before opset 13, Softmax and its like flattened all axes from `axis` on.
Vars along_one_axis(ops::Expansion& io) {
  const OpType& op = io.node().op;
  const Index axis = io.node().attributes.integer("axis", 1);
  const int rank = io.type(0).rank();
  if (axis == -1 || axis == rank - 1) return {call(op, {io[0]})};
  const Var y = call(op, {call(Op::Flatten, {io[0]}, {{"axis", axis}})});
  return {call(Op::Reshape, {y, call(Op::Shape, {io[0]})})};
}

/// For a node whose opset is before `onnx::newest_form_since`.
Vars in_newest_form(Rewriter& r, ops::Expansion& io) {
  const Node& node = io.node();
  const OpType& op = node.op;
  Attributes a = node.attributes;
  Vars inputs = r.inputs_of(node);
  const auto move_to_input = [&](std::string_view name, int position, Tensor value) {
    inputs.resize(position + 1);
    inputs[position] = r.constant(std::move(value));
    a.erase(name);
  };
  if (op == Op::Softmax || op == Op::LogSoftmax || op == Op::Hardmax) return along_one_axis(io);
  if (op == Op::TopK) {
    move_to_input("k", 1, Tensor::of<Index>({1}, {a.integer("k")}));
  } else if (op == Op::DFT) {
    move_to_input("axis", 2, Tensor::of<Index>({}, {a.integer("axis", 1)}));
  } else if (op == Op::RoiAlign) {
    constexpr std::string_view mode = "coordinate_transformation_mode";
    a.set({mode, a.text(mode, "output_half_pixel")});
  } else if (op == Op::GridSample) {
    const std::string mode = a.text("mode", "bilinear");
    a.set({"mode", std::string_view(mode).substr(mode.starts_with("bi") ? 2 : 0)});
  } else if (op == Op::Resize && node.opset >= 11) {
    // Opset 11 has empty tensors for inputs that are left out.
    for (std::size_t i = 1; i < inputs.size(); ++i) {
      if (inputs[i].is_constant() && product(inputs[i].dims()) == 0) inputs[i] = {};
    }
  } else {
    const ops::Definition& definition = ops::definition_of(node);
    if (definition.upgrade != nullptr) return definition.upgrade(io);
    return definition.form == ops::Form::composite ? expanded(io) : Vars();
  }
  return r.add(op, inputs, std::move(a), io.outputs());
}

/// The expansion of a composite, if that needs only ONNX's operators.
Vars in_standard_parts(Rewriter& r, ops::Expansion& io) {
  const Node& node = io.node();
  const ops::Definition& definition = ops::definition_of(node);
  if (definition.form != ops::Form::composite || ops::needs_widening(definition, io)) return {};
  try {
    ops::GraphFacts facts(r.graph());
    ops::infer_outputs(*ops::make_operator(node), node, facts);
    return expanded(io);
  } catch (const NotStandard&) {
    return {};
  }
}

/// What equals the node's outputs, if it should not stay.
Vars replacement(Rewriter& r, ops::Expansion& io) {
  const Node& node = io.node();
  const OpType& op = node.op;
  if (ops::as<ops::CheckSizes>(node)) return {io[0]};  // ONNX has no such check
  if (node.lowered) throw NotStandard();
  if (op == Op::Identity) return {io[0]};
  if (op == Op::Dropout || op == Op::Upsample || op == Op::CastLike) return expanded(io);
  if (op == Op::Scatter) return {call(Op::ScatterElements, r.inputs_of(node), node.attributes)};
  if (op == Op::Sum && io.inputs() == 2) return {io[0] + io[1]};
  if (op == Op::MicrosoftQuantizeLinear || op == Op::MicrosoftDequantizeLinear)
    return {call(OpType(op.name().substr(op.name().rfind('.') + 1)), r.inputs_of(node),
                 node.attributes)};
  if (op.name().starts_with("com.microsoft.") || op == Op::SimplifiedLayerNormalization)
    return in_standard_parts(r, io);
  if (node.opset < onnx::newest_form_since(op)) return in_newest_form(r, io);
  const int most = r.options().opset;
  if (onnx::first_opset_with(op) > most && onnx::lowest_opset(r.graph(), node) > most)
    return in_standard_parts(r, io);
  if (op == Op::BatchNormalization && r.options().optimize && io.outputs() == 1 && is_f32(io[0]) &&
      std::ranges::all_of(std::array{1, 2, 3, 4}, [&](int i) { return io[i].is_constant(); })) {
    const Vars outputs = expanded(io);
    return io.has_unchecked_sizes() ? Vars() : outputs;
  }
  return inline_known_branch(r, node);
}

/// A copy of a node that the ordinary rewriter has rewritten in a graph of its own.
class DryRun {
 public:
  DryRun(Rewriter& r, const Node& node)
      : options_{.host = r.options().host, .optimize = false}, rewriter_(graph_, options_) {
    Node copy = node;
    for (ValueId& id : copy.inputs) {
      if (id == no_value) continue;
      const Value& value = r.graph().values[id];
      // Quantized weights count as inputs, so that they are not folded to floats.
      const bool is_fixed = value.role == Role::constant &&
                            !(node.op == Op::DequantizeLinear && &id == copy.inputs.data());
      input_bytes_ += is_fixed ? value.data.byte_size() : 0;
      id = is_fixed ? graph_.add_value(value) : graph_.add_input({}, value.type);
    }
    inputs_ = copy.inputs;
    outputs_ = rewriter_.add(std::move(copy), static_cast<int>(node.outputs.size()));
    kept_ = rewriter_.producer(outputs_.at(0), node.op);
  }

  const Vars& outputs() const { return outputs_; }

  /// Null if the node was expanded, folded or deferred.
  const Node* kept() const { return kept_; }

  /// Whether the rewriter kept the node on its own inputs, so that it has the form that rules
  /// expect.
  bool is_plain() const {
    const auto is_ours = [&](ValueId id) { return std::ranges::count(inputs_, id) > 0; };
    return kept_ != nullptr && std::ranges::all_of(kept_->inputs, is_ours);
  }

  bool can_be_stored() const {
    std::size_t bytes = 0;
    for (const Var output : outputs_) {
      const Tensor* data = output.constant();
      if (data == nullptr || !data->has_value() || data->dtype() == DType::sequence) return false;
      bytes += data->byte_size();
    }
    return bytes <= most_stored_bytes + most_stored_growth * input_bytes_;
  }

 private:
  Graph graph_;
  PassOptions options_;
  Rewriter rewriter_;
  std::size_t input_bytes_ = 0;
  ValueIds inputs_;
  Vars outputs_;
  const Node* kept_ = nullptr;
};

}  // namespace

Vars normalize_portably(Rewriter& r, Node& node, ops::Expansion& io) {
  node.attributes.erase("consumed_inputs");  // A hint of opset 1
  try {
    if (Vars outputs = replacement(r, io); !outputs.empty()) return outputs;
  } catch (const NotYetKnown&) {  // NOLINT(bugprone-empty-catch): the node then stays
  }
  const DryRun dry_run(r, node);
  if (dry_run.can_be_stored())
    return mapped(dry_run.outputs(), [&](Var y) { return r.constant(*y.constant()); });
  for (std::size_t i = 0; i < node.outputs.size(); ++i)
    r.graph().values[node.outputs[i]].type = dry_run.outputs()[i].type();
  make_subgraphs_portable(r, node, dry_run.kept());
  const bool is_gemm = node.op == Op::Gemm && is_f32(io[0]) && io.type(0).rank() == 2;
  node.deferred = !dry_run.is_plain() && !is_gemm;
  return {};
}

Vars normalize_openly(Rewriter& r, Node& node, ops::Expansion& io) {
  Vars outputs = normalize_portably(r, node, io);
  node.deferred = false;
  return outputs;
}

}  // namespace skerry::passes
