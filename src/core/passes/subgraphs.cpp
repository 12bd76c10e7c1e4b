// The branches of an If and the body of a loop are compiled like graphs of their own, and are
// faster the more is known of their inputs. For a loop that is a guess: the carried values may
// change shape from one turn to the next, so a body is compiled again with less until its outputs
// prove the guess.

#include "core/passes/subgraphs.h"

#include <algorithm>

#include "core/ops/control/body.h"

namespace skerry::passes {
namespace {

/// Each guess compiles all inner loops again, which is exponential, so deeper loops make no
/// guesses.
constexpr int deepest_guessing_loop = 3;

using ConstantsByBytes = std::map<std::string_view, Tensor>;

/// Branches that read the same weights keep one packed copy between them.
void share_weights(Graph& graph, ConstantsByBytes& weights) {
  for (Value& value : graph.values) {
    Tensor& data = value.data;
    const bool is_plain = data.dtype() != DType::string && data.dtype() != DType::sequence;
    if (value.role != Role::constant || !is_plain) continue;
    const std::string_view bytes(reinterpret_cast<const char*>(data.bytes()), data.byte_size());
    const Tensor& twin = weights.try_emplace(bytes, data).first->second;
    if (twin.dtype() == data.dtype() && twin.shape() == data.shape()) data = twin;
  }
}

std::shared_ptr<Graph> compile_one(Rewriter& r, const Node& node, const Attribute& attribute,
                                   std::span<const Type> own_inputs, int loop_depth) {
  const std::span captures = std::span(node.inputs).last(node.captures);
  const auto graph = std::make_shared<Graph>(*std::get<Subgraph>(attribute.value));
  require(graph->inputs.size() == own_inputs.size() + captures.size(),
          "its subgraph '{}' has {} inputs, but should have {}", attribute.name,
          graph->inputs.size() - captures.size(), own_inputs.size());
  for (std::size_t i = 0; i < graph->inputs.size(); ++i) {
    Value& input = graph->values[graph->inputs[i]];
    if (i < own_inputs.size()) {
      input.type = with_symbols(own_inputs[i]);
    } else if (const Var outer = r.var(captures[i - own_inputs.size()]); outer.is_constant()) {
      input = r.graph().values[outer.id];
    } else {
      input.type = outer.type();
    }
  }
  std::erase_if(graph->inputs, [&](ValueId id) { return graph->values[id].role != Role::input; });
  compile(*graph, {.host = r.options().host,
                   .optimize = r.options().optimize,
                   .device = r.options().device,
                   .is_nested = true,
                   .always_runs = false,
                   .loop_depth = loop_depth});
  return graph;
}

/// Whether `wider`, which `either` made of `type` and another type, still says all that `type`
/// does.
bool knows_as_much(const Type& wider, const Type& type) {
  if (type.no_items) return wider.no_items;
  if (type.item) {
    return item_of(wider).dtype == type.item->dtype && knows_as_much(item_of(wider), *type.item);
  }
  const auto kept = [](Dim a, Dim b) { return a == b || !(b.known() || b.is_symbol()); };
  return !type.dims || (wider.dims && std::ranges::equal(*wider.dims, *type.dims, kept));
}

Type without_sizes(const Type& type) {
  if (type.item) return sequence_of(without_sizes(*type.item));
  return type.dims ? Type{type.dtype, Dims(type.rank())} : Type{type.dtype};
}

/// Guesses that the carried values keep the types that they start with. Where the compiled body
/// does not prove that, it guesses again with less, and in the end with only the element types.
std::shared_ptr<Graph> compile_body(Rewriter& r, const ops::Operands& io,
                                    const Attribute& attribute, ops::LoopOperator::Carried carried,
                                    std::vector<Type> inputs) {
  constexpr int ranks_only = 3;
  const int depth = r.options().loop_depth + 1;
  const std::span guesses = std::span(inputs).subspan(carried.first_input, carried.count);
  for (int round = depth > deepest_guessing_loop ? ranks_only + 1 : 0;; ++round) {
    for (Type& guess : guesses) {
      guess.elements.reset();
      if (round >= ranks_only)
        guess = round == ranks_only ? without_sizes(guess) : Type{guess.dtype};
    }
    const std::shared_ptr<Graph> graph = compile_one(r, io.node(), attribute, inputs, depth);
    const Node compiled{.attributes = {{attribute.name, Subgraph(graph)}}};
    bool proven = true;
    for (int i = 0; i < carried.count; ++i) {
      Type wider = ops::Body(compiled).carried_output(io, carried.first_output + i, guesses[i]);
      proven = proven && knows_as_much(wider, guesses[i]);
      guesses[i] = std::move(wider);
    }
    if (proven) return graph;
  }
}

}  // namespace

bool has_subgraphs(const Node& node) {
  return std::ranges::any_of(node.attributes, [](const Attribute& attribute) {
    return std::holds_alternative<Subgraph>(attribute.value);
  });
}

Vars inline_known_branch(Rewriter& r, const Node& node) {
  const Tensor* condition = node.op == Op::If ? r.in(node, 0).constant() : nullptr;
  if (condition == nullptr || condition->size() != 1) return {};
  const Graph& branch =
      node.attributes.graph(condition->values<bool>()[0] ? "then_branch" : "else_branch");
  require(std::ssize(branch.inputs) == node.captures, "a branch may not have inputs");

  ValueIds ours(branch.values.size(), no_value);
  for (int i = 0; i < node.captures; ++i) ours[branch.inputs[i]] = node.inputs[1 + i];
  const auto adopted = [&](ValueId id) {
    if (id == no_value) return id;
    if (ours[id] == no_value) ours[id] = r.graph().add_value(branch.values[id]);
    return ours[id];
  };
  for (const Node& theirs : branch.nodes) {
    if (theirs.outputs.empty()) continue;
    Node copy = theirs;
    copy.inputs = mapped(theirs.inputs, adopted);
    const Vars outputs = r.add(std::move(copy), static_cast<int>(theirs.outputs.size()));
    for (std::size_t i = 0; i < outputs.size(); ++i) ours[theirs.outputs[i]] = outputs[i].id;
  }
  return mapped(branch.outputs, [&](ValueId id) { return r.var(adopted(id)); });
}

void compile_subgraphs(Rewriter& r, Node& node, const ops::Operator& op, const ops::Operands& io) {
  if (!has_subgraphs(node)) return;
  const auto* repeater = dynamic_cast<const ops::LoopOperator*>(&op);
  const std::vector<Type> own_inputs = op.subgraph_inputs(io);
  Attributes compiled = node.attributes;
  ConstantsByBytes weights;
  for (const Attribute& attribute : node.attributes) {
    if (!std::holds_alternative<Subgraph>(attribute.value)) continue;
    const std::shared_ptr<Graph> graph =
        repeater != nullptr && attribute.name == "body"
            ? compile_body(r, io, attribute, repeater->carried(node), own_inputs)
            : compile_one(r, node, attribute, own_inputs, r.options().loop_depth);
    share_weights(*graph, weights);
    compiled.set({attribute.name, Subgraph(graph)});
  }
  node.attributes = std::move(compiled);
  const auto is_constant = [&](ValueId id) { return r.var(id).is_constant(); };
  const auto moved =
      std::ranges::remove_if(std::span(node.inputs).last(node.captures), is_constant).size();
  node.inputs.resize(node.inputs.size() - moved);
  node.captures -= static_cast<int>(moved);
}

Type with_symbols(Type type) {
  for (int axis = 0; axis < type.rank(); ++axis) {
    Dim& size = (*type.dims)[axis];
    if (!size.known() && !size.is_symbol()) size = Dim::fresh_symbol();
  }
  return type;
}

void own_subgraphs(Node& node) {
  for (const Attribute& attribute : Attributes(node.attributes)) {
    const auto* original = std::get_if<Subgraph>(&attribute.value);
    if (original == nullptr) continue;
    const auto graph = std::make_shared<Graph>(**original);
    for (Value& value : graph->values) value.owned_data();
    std::ranges::for_each(graph->nodes, own_subgraphs);
    node.attributes.set({attribute.name, Subgraph(graph)});
  }
}

void own_constants(Graph& graph) {
  for (Value& value : graph.values) {
    if (value.role != Role::constant || value.type.dtype == DType::sequence) continue;
    value.type = ops::tracked_type_of(value.owned_data());
  }
  for (Node& node : graph.nodes) {
    if (node.deferred) own_subgraphs(node);
  }
}

}  // namespace skerry::passes
