// Finds the weights among a model's constants, which ONNX does not mark.
//
// One walk notes for each value which constants it is made of, and whether it depends on an input.
// Where the two meet, the operator says what kind of weight the constant would be. The exporter's
// record decides whether it was learned; without one, its name and its numbers do. Training a fixed
// table would silently spoil a model, so a case in doubt is left to the user.

#include "train/model/weights.h"

#include <algorithm>
#include <map>
#include <utility>

#include "core/graph/wiring.h"
#include "train/model/constant_hints.h"
#include "train/model/graph_queries.h"

namespace skerry::training {
namespace {

using Kind = Weight::Kind;
using Verdict = Weight::Verdict;

bool is_layer(const OpType& op) {
  return op.is_any_of({Op::Conv, Op::ConvTranspose, Op::DeformConv, Op::Gemm, Op::MatMul,
                       Op::Einsum, Op::FusedConv, Op::FusedGemm, Op::FusedMatMul});
}

bool only_moves(const OpType& op) {
  return op.is_any_of({Op::Transpose, Op::Reshape, Op::Flatten, Op::Squeeze, Op::Unsqueeze,
                       Op::Cast, Op::Identity, Op::Slice, Op::Split, Op::Gather, Op::Expand,
                       Op::Tile, Op::Resize, Op::Pad, Op::QuantizeLinear, Op::DequantizeLinear,
                       Op::MicrosoftQuantizeLinear, Op::MicrosoftDequantizeLinear}) ||
         op == step_op || op == join_op;
}

/// For a node whose inputs are all constant: whether its output is still the weight that input `i`
/// is. `first` is the node that computes input 0.
bool keeps_weight(const Node& node, std::size_t i, const Node* first) {
  const bool is_weight_norm = node.op == Op::Mul && first != nullptr && first->op == Op::Div;
  if (is_weight_norm || node.op == join_op || node.op.is_any_of({Op::Concat, Op::Add, Op::MatMul}))
    return true;
  return i == 0 &&
         (only_moves(node.op) || is_layer(node.op) || node.op == Op::Mul || node.op == Op::Div);
}

bool is_learned(Origin origin) {
  return origin == Origin::parameter || origin == Origin::from_parameter;
}

/// What is known of a value.
struct ValueFacts {
  bool depends_on_input = false;  ///< It depends on the elements of an input
  bool follows_layer = false;     ///< It also lies after a layer
  bool lacks_bias = false;  ///< It is a product or a scaled value, to which nothing was added yet
  bool is_product = false;  ///< A layer made it of constants, such as an initial state
  ValueIds sources;         ///< The constants that it is made of
};

class WeightFinder {
 public:
  WeightFinder(const Graph& graph, const Origins& origins)
      : graph_(graph), origins_(origins), wiring_(graph), facts_(graph.values.size()) {
    for (const ValueId id : graph.inputs) facts_[id].depends_on_input = true;
    for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
      const Value& value = graph.values[id];
      const DType dtype = value.data.dtype();
      if (value.role == Role::constant &&
          (dtype == DType::f32 || dtype == DType::f64 || is_half(dtype)))
        facts_[id].sources = {id};
    }
  }

  std::vector<Weight> run() {
    for (int i = 0; i < std::ssize(graph_.nodes); ++i) visit(i);
    return std::move(weights_);
  }

 private:
  bool any_input(const Node& node, bool ValueFacts::* fact) const {
    return std::ranges::any_of(node.inputs,
                               [&](ValueId id) { return id >= 0 && facts_[id].*fact; });
  }

  /// The kind of an operand of arithmetic, which depends on what the other operand is.
  Kind operand_kind(const Node& node, std::size_t i, const Value& value) const {
    const ValueId other = node.inputs[1 - i];
    if (other == no_value) return Kind::doubtful;
    const Node* before = wiring_.producer(other);
    const bool is_bias = node.op == Op::Add && before != nullptr && is_layer(before->op) &&
                         std::ranges::any_of(before->inputs, [&](ValueId id) {
                           return id != no_value && !facts_[id].depends_on_input;
                         });
    if (is_bias && value.data.rank() > 0 && is_row(value.data)) return Kind::layer;
    const bool is_rescaling = before != nullptr && before->op == Op::DynamicQuantizeLinear;
    if (value.data.size() <= 1 || is_rescaling || is_mask(value.data)) return Kind::doubtful;
    const NameHint hint = hint_of(value.name, value.data);
    // What is applied to an input is its preprocessing, unless it differs from place to place.
    if (node.op == Op::Add && (!is_row(value.data) || hint == NameHint::positions))
      return Kind::shift;
    if (!facts_[other].follows_layer) return Kind::doubtful;
    // Keras computes beta - mean * scale.
    if (node.op == Op::Add || (node.op == Op::Sub && i == 0 && hint == NameHint::learned))
      return Kind::shift;
    return node.op == Op::Mul ? Kind::scale : Kind::doubtful;
  }

  std::optional<Kind> kind_of(const Node& node, std::size_t i, const Value& value) const {
    const OpType& op = node.op;
    const Tensor& data = value.data;
    if (is_layer(op)) return data.rank() > 0 ? Kind::layer : Kind::doubtful;
    if (is_recurrent(op)) return i == 5 || i == 6 ? Kind::doubtful : Kind::layer;
    if (op == Op::Gather) return data.rank() > 1 ? Kind::embedding : Kind::doubtful;
    if (op == Op::BatchNormalization && i > 2) return i == 3 ? Kind::mean : Kind::variance;
    if (is_normalization(op) && i > 0) {
      const std::size_t scale =
          op.is_any_of({Op::SkipLayerNormalization, Op::SkipSimplifiedLayerNormalization}) ? 2 : 1;
      return i == scale ? Kind::scale : Kind::shift;
    }
    if (op.is_any_of({Op::BiasGelu, Op::FastGelu})) return Kind::shift;
    if (op == Op::MicrosoftAttention && i <= 2) return i == 1 ? Kind::layer : Kind::shift;
    if (op == Op::PRelu) return Kind::slope;
    if (op == carry_op) return Kind::doubtful;
    if (data.dtype() != DType::f32) return {};
    if (op.is_any_of({Op::Add, Op::Sub, Op::Mul, Op::Div}) && node.inputs.size() == 2)
      return operand_kind(node, i, value);
    if (op != Op::Concat) return {};
    const bool follows_layer = any_input(node, &ValueFacts::follows_layer) ||
                               hint_of(value.name, data) == NameHint::positions;
    return follows_layer && data.size() > 1 && data.rank() > 1 ? Kind::shift : Kind::doubtful;
  }

  /// Judges a constant without a record that is added to a result, multiplies it or is concatenated
  /// to it.
  Verdict judge_table(const Node& node, const Value& value) const {
    const Tensor& data = value.data;
    const NameHint hint = hint_of(value.name, data);
    const bool sounds_learned = hint == NameHint::learned || hint == NameHint::positions;
    const bool is_bias =
        node.op == Op::Add && is_row(data) && any_input(node, &ValueFacts::lacks_bias);
    if (hint == NameHint::fixed) return Verdict::fixed;
    if (follows_formula(data) || has_round_numbers(data)) {
      // A few numbers prove little.
      if (is_row(data) && sounds_learned) return is_bias ? Verdict::learned : Verdict::unsure;
      return is_bias ? Verdict::unsure : Verdict::fixed;
    }
    if (sounds_learned || is_initial_value(data)) return Verdict::learned;
    if (hint == NameHint::mixed || !is_row(data)) return Verdict::unsure;
    if (node.op == Op::Add) return is_bias ? Verdict::learned : Verdict::unsure;
    // A detector computes its box sizes as such a function times its anchors.
    const bool decodes = std::ranges::any_of(node.inputs, [&](ValueId id) {
      const Node* before = wiring_.producer(id);
      return before != nullptr && before->op.is_any_of({Op::Exp, Op::Sigmoid, Op::Pow});
    });
    return decodes && node.op == Op::Mul ? Verdict::unsure : Verdict::learned;
  }

  Verdict judge(const Node& node, Kind kind, const Value& value) const {
    const Tensor& data = value.data;
    if (data.dtype() != DType::f32) return Verdict::other_type;
    const Origin origin = origins_.of(value.name);
    if (origin == Origin::fixed) return Verdict::fixed;
    const bool is_table = node.op.is_any_of({Op::Add, Op::Sub, Op::Mul, Op::Concat});
    if (is_learned(origin)) {
      // PyTorch's record does not say whether a parameter requires a gradient.
      const bool looks_fixed =
          (is_table || kind == Kind::embedding) && !is_row(data) && follows_formula(data);
      return looks_fixed ? Verdict::unsure : Verdict::learned;
    }
    const bool is_named_constant = value.name.find("Const") != std::string::npos;
    if (is_normalization(node.op)) {
      // ONNX wants a scale and a shift, so exporters make them up for a norm that has none.
      const bool is_made_up =
          origin == Origin::literal || is_named_constant || value.name.starts_with("val_");
      return is_made_up && is_initial_value(data) ? Verdict::fixed : Verdict::learned;
    }
    if (kind == Kind::embedding) return follows_formula(data) ? Verdict::fixed : Verdict::learned;
    if (!is_table) return Verdict::learned;
    return origin == Origin::literal && is_named_constant ? Verdict::fixed
                                                          : judge_table(node, value);
  }

  void note(ValueId id, Kind kind, int position) {
    const Node& node = graph_.nodes[position];
    const auto [entry, added] = positions_.try_emplace(id, weights_.size());
    if (added) weights_.push_back({id});
    Weight& weight = weights_[entry->second];
    weight.nodes.push_back(position);
    if (kind == Kind::doubtful && weight.layer >= 0) return;
    if (weight.kind != Kind::doubtful && weight.kind != Kind::other) return;
    weight.kind = kind;
    weight.layer = position;
    if (kind != Kind::doubtful) weight.verdict = judge(node, kind, graph_.values[id]);
    if (kind != Kind::layer || node.op != Op::Add) return;
    for (const ValueId input : node.inputs) {
      if (facts_[input].depends_on_input)
        weight.layer = wiring_.producer(input) - graph_.nodes.data();
    }
    weight.nodes.push_back(weight.layer);
  }

  /// Notes that input `i` of a node that depends on the data is made of the constant `id`. Gives
  /// whether that is a weight.
  bool read(int position, std::size_t i, ValueId id) {
    const Value& value = graph_.values[id];
    const Node& node = graph_.nodes[position];
    std::optional<Kind> kind = kind_of(node, i, value);
    if (value.data.dtype() != DType::f32) {
      if (kind != Kind::layer && kind != Kind::embedding) return false;
    } else {
      // Zeros that went through a layer to get here are an initial state, and no bias.
      if (facts_[node.inputs[i]].is_product && !is_layer(node.op) && is_initial_value(value.data))
        kind = Kind::doubtful;
      if (kind.value_or(Kind::doubtful) == Kind::doubtful && is_learned(origins_.of(value.name)) &&
          !is_mask(value.data))
        kind = Kind::other;
    }
    if (kind) note(id, *kind, position);
    return kind.value_or(Kind::doubtful) != Kind::doubtful;
  }

  /// The kind of the weight `id` in input `i` of a layer whose inputs are all constant.
  std::optional<Kind> kind_among_constants(const Node& node, std::size_t i, ValueId id) const {
    const Tensor& data = graph_.values[id].data;
    if (data.dtype() != DType::f32 || facts_[node.inputs[i]].is_product) return {};
    if (is_layer(node.op) && i > 0 && (i == 2 || !is_row(data)) && !follows_formula(data))
      return Kind::layer;
    const bool is_bias = node.op == Op::Add && any_input(node, &ValueFacts::is_product) &&
                         any_input(node, &ValueFacts::lacks_bias) && data.rank() > 0 &&
                         is_row(data);
    return is_bias ? std::optional(Kind::shift) : std::nullopt;
  }

  bool lacks_bias(const Node& node) const {
    const OpType& op = node.op;
    if (is_layer(op)) return node.input(2) == no_value;
    if (op == Op::Mul || op == Op::Div || is_recurrent(op)) return true;
    const bool joins =
        op.is_any_of({Op::Add, Op::Sum, Op::Concat}) &&
        std::ranges::all_of(node.inputs, [&](ValueId id) {
          return id != no_value && (facts_[id].depends_on_input || facts_[id].is_product);
        });
    return (joins || only_moves(op)) && any_input(node, &ValueFacts::lacks_bias);
  }

  void visit(int position) {
    const Node& node = graph_.nodes[position];
    if (node.op == Op::Shape || node.op == Op::Size) return;
    // From the second trip on, a loop-carried value is the body's result, and so depends on the
    // data.
    ValueFacts facts = {.depends_on_input =
                            node.op == carry_op || any_input(node, &ValueFacts::depends_on_input)};
    facts.follows_layer =
        any_input(node, &ValueFacts::follows_layer) || is_layer(node.op) || node.op == carry_op ||
        is_normalization(node.op) ||
        node.op.is_any_of({Op::ConvInteger, Op::MatMulInteger, Op::QLinearConv, Op::QLinearMatMul});
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] == no_value) continue;
      for (const ValueId id : facts_[node.inputs[i]].sources) {
        if (facts.depends_on_input) {
          facts.follows_layer = read(position, i, id) || facts.follows_layer;
        } else if (const std::optional<Kind> kind = kind_among_constants(node, i, id)) {
          note(id, *kind, position);
        } else if ((keeps_weight(node, i, wiring_.producer(node.input(0))) ||
                    is_learned(origins_.of(graph_.values[id].name))) &&
                   std::ranges::count(facts.sources, id) == 0) {
          facts.sources.push_back(id);
        }
      }
    }
    facts.follows_layer = facts.follows_layer && facts.depends_on_input;
    facts.is_product =
        !facts.depends_on_input && (is_layer(node.op) || any_input(node, &ValueFacts::is_product));
    facts.lacks_bias = (facts.depends_on_input || facts.is_product) && lacks_bias(node);
    for (const ValueId id : node.outputs) facts_[id] = facts;
  }

  const Graph& graph_;
  const Origins& origins_;
  Wiring wiring_;
  std::vector<ValueFacts> facts_;
  std::map<ValueId, std::size_t> positions_;
  std::vector<Weight> weights_;
};

}  // namespace

std::vector<Weight> find_weights(const Outline& outline, const Origins& origins) {
  return WeightFinder(outline.graph, origins).run();
}

}  // namespace skerry::training
