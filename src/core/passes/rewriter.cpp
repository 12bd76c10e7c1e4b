#include "core/passes/rewriter.h"

#include <algorithm>
#include <utility>

#include "core/backend/compute.h"
#include "core/base/interrupt.h"
#include "core/graph/order.h"
#include "core/ops/inference.h"
#include "core/ops/lowered/integers.h"
#include "core/ops/registry.h"
#include "core/passes/quantized/rules.h"
#include "core/passes/rules.h"
#include "core/passes/subgraphs.h"

namespace skerry::passes {
namespace {

/// A folded value may take this many bytes, plus this many times those of its inputs. A larger one
/// is computed on each run.
constexpr Index most_folded_bytes = Index{16} << 20;
constexpr Index most_folded_growth = 32;

/// Adds to `type` what `other`, which is true of the same value, knows beyond it.
void refine(Type& type, const Type& other) {
  if (type.dtype == DType::undefined) type.dtype = other.dtype;
  if (!type.dims) type.dims = other.dims;
  for (int axis = 0; axis < type.rank() && type.rank() == other.rank(); ++axis) {
    Dim& size = (*type.dims)[axis];
    if (!size.known() && (*other.dims)[axis].known()) size = (*other.dims)[axis];
  }
}

}  // namespace

void Rewriter::sweep(Rule rule, FunctionRef<void()> finish) {
  Graph& g = graph();
  rule_ = &rule;
  slots_.assign(g.values.size(), {});
  std::ranges::transform(count_uses(g), slots_.begin(), [](int uses) { return Slot{uses}; });
  for (Node& node : std::exchange(g.nodes, {})) visit_old(std::move(node));
  finish();

  const auto follow = [&](ValueId& id) {
    if (slot(id).replacement != no_value) id = slot(id).replacement;
  };
  std::ranges::for_each(g.outputs, follow);
  for (Update& update : g.updates) follow(update.value);
  g.nodes.assign(std::make_move_iterator(nodes_.begin()), std::make_move_iterator(nodes_.end()));
  nodes_.clear();
  shared_.clear();
  prune(g);
  first_sweep_ = false;
}

void Rewriter::visit_old(Node node) {
  check_interrupt();
  for (ValueId& id : node.inputs) {
    if (id != no_value && slot(id).replacement != no_value) id = slot(id).replacement;
  }
  if (std::ranges::all_of(node.outputs, [&](ValueId id) { return slot(id).uses == 0; })) {
    return release(node.inputs);
  }
  name_ = node.name;
  fallback_ = node.fallback;
  const ValueIds inputs = node.inputs;
  Vars outputs;
  try {
    if (first_sweep_) outputs = normalize(node);
    if (outputs.empty()) outputs = rewrite(node);
  } catch (const Error& error) {
    if (options_.always_runs) ops::fail_at(node, [&](ValueId id) { return type(id); }, error);
    node.deferred = node.deferred || first_sweep_;
  }
  for (std::size_t i = 0; i < node.outputs.size() && !outputs.empty(); ++i) {
    replace(node.outputs[i], outputs[i].id);
  }
  if (outputs.empty()) keep(std::move(node));
  release(inputs);
}

Vars Rewriter::add(Node node, int count, Again again) {
  while (!node.inputs.empty() && node.inputs.back() == no_value && node.captures == 0) {
    node.inputs.pop_back();
  }
  if (node.name.empty()) node.name = name_;
  node.backend = device_;
  node.fallback = fallback_;
  node.outputs.resize(count);
  for (ValueId& id : node.outputs) id = graph().add_value({});
  Vars outputs = normalize(node);
  if (outputs.empty() && again == Again::yes) outputs = rewrite(node);
  if (!outputs.empty()) return {outputs.begin(), outputs.begin() + count};
  for (const ValueId id : node.outputs) outputs.push_back(var(id));
  keep(std::move(node));
  return outputs;
}

Var Rewriter::shared(const std::string& key, FunctionRef<Var()> build) {
  Var& known = shared_[key];
  if (!known || uses(known) == 0) known = build();
  return known;
}

Var Rewriter::add_output(Var x, Type type) {
  const int producer = slot(x.id).producer;
  const ValueId id = graph().add_value({.type = std::move(type)});
  slot(id).producer = producer;
  nodes_[producer].outputs.push_back(id);
  return var(id);
}

Vars Rewriter::defer(const Node& node) {
  Node copy = node;
  copy.deferred = true;
  Vars outputs;
  for (ValueId& id : copy.outputs) {
    id = graph().add_value({.type = graph().values[id].type});
    outputs.push_back(var(id));
  }
  keep(std::move(copy));
  return outputs;
}

Vars Rewriter::normalize(Node& node) {
  const ops::Definition& definition = ops::definition_of(node);
  ops::Expansion io(node, *this, *this);
  const auto checked = [&](Vars outputs) {
    const std::size_t wanted = node.outputs.size();
    require(outputs.size() >= wanted &&
                std::ranges::count(outputs.begin(), outputs.begin() + wanted, Var()) == 0,
            "it has {} outputs, which is more than it can give", wanted);
    return outputs;
  };
  // Keeps the node, and uses its replacement only to learn the types of its outputs.
  const auto typed_like = [&](const Vars& outputs) {
    for (std::size_t i = 0; i < node.outputs.size(); ++i)
      graph().values[node.outputs[i]].type = outputs[i].type();
    return Vars();
  };
  // An expansion that has assumed two open sizes to be equal must wait until they are known.
  const auto or_deferred = [&](const Vars& outputs) {
    node.deferred = io.has_unchecked_sizes();
    return node.deferred ? typed_like(outputs) : outputs;
  };
  node.deferred = false;
  try {
    if (normalizer_ != nullptr) {
      Vars outputs = normalizer_(*this, node, io);
      return outputs.empty() ? outputs : checked(outputs);
    }
    if (node.op == Op::Reshape) take_target_literally(*this, node);
    if (node.op == Op::Expand) skip_search_for_minus_one(*this, node);
    if (definition.upgrade != nullptr) {
      if (Vars outputs = definition.upgrade(io); !outputs.empty())
        return or_deferred(checked(outputs));
    }
    const std::shared_ptr<const ops::Operator> op = ops::make_operator(node);
    if (ops::needs_widening(definition, io)) return widened(node);
    if (Vars outputs = inline_known_branch(*this, node); !outputs.empty()) return checked(outputs);
    compile_subgraphs(*this, node, *op, io);

    const std::vector<Type> types = ops::infer_outputs(*op, node, *this);
    // Rules do not check the number of outputs, so they must not see a node that may have too many.
    if (definition.form == ops::Form::primitive && types.size() > 1 &&
        types.back().dtype == DType::undefined) {
      require(!types[0].concrete(), "it has {} outputs, which is more than it can give",
              types.size());
      throw NotYetKnown();
    }
    for (std::size_t i = 0; i < types.size(); ++i)
      graph().values[node.outputs[i]].type = with_symbols(types[i]);
    if (definition.form != ops::Form::composite) return fold(node, *op, types);
    const bool stays = options_.keeps_whole != nullptr && options_.keeps_whole(node);
    Vars outputs;
    if (options_.optimize && !stays) {
      outputs = lower_integer_product(*this, node);
      if (outputs.empty()) outputs = options_.preferred().expand(*this, node);
    }
    outputs = checked(outputs.empty() ? op->expand(io) : outputs);
    for (std::size_t i = 0; i < types.size(); ++i)
      refine(graph().values[outputs[i].id].type, types[i]);
    const bool is_replaced = !stays || std::ranges::all_of(outputs, &Var::is_constant);
    return is_replaced ? or_deferred(outputs) : typed_like(outputs);
  } catch (const NotYetKnown&) {
    node.deferred = true;
    return {};
  }
}

/// The node between casts, so that it computes half precision in float32.
Vars Rewriter::widened(const Node& node) {
  Node wide = node;
  DType half = DType::undefined;
  for (ValueId& id : wide.inputs) {
    const DType dtype = id == no_value ? DType::undefined : var(id).type().dtype;
    if (!is_half(dtype)) continue;
    if (half == DType::undefined) half = dtype;
    // Between two such nodes a value stays float32, which is faster, closer and open to fusion.
    const Node* rounding = slot(id).is_rounded ? producer(var(id), Op::Cast) : nullptr;
    id = rounding != nullptr ? rounding->inputs[0] : cast(var(id), DType::f32).id;
  }
  // An operator that mixes types, such as Pow, gives the type of its first input.
  const bool stays_wide = in(node, 0) && in(node, 0).type().dtype == DType::f32;
  Vars outputs = add(std::move(wide), static_cast<int>(node.outputs.size()));
  for (Var& output : outputs) {
    if (output.dtype() != DType::f32 || stays_wide) continue;
    output = cast(output, half);
    slot(output.id).is_rounded = true;
  }
  return outputs;
}

Vars Rewriter::rewrite(const Node& node) {
  try {
    return node.deferred || rule_ == nullptr || node.backend != device_ ? Vars()
                                                                        : (*rule_)(*this, node);
  } catch (const NotYetKnown&) {
    return {};
  }
}

Vars Rewriter::fold(const Node& node, const ops::Operator& op, std::span<const Type> types) {
  if (types.size() == 1) {
    if (std::optional<Tensor> tracked = ops::tracked_value(types[0])) return {constant(*tracked)};
  }
  const ops::Definition& definition = ops::definition_of(node);
  const auto is_fixed = [&](ValueId id) { return id == no_value || var(id).is_constant(); };
  if (definition.is(ops::random | ops::never_folded) || has_subgraphs(node) ||
      ops::keeps_integers(&node) || !std::ranges::all_of(node.inputs, is_fixed)) {
    return {};
  }
  Tensors inputs;
  Index budget = most_folded_bytes;
  for (const ValueId id : node.inputs) {
    const bool as_stored = id != no_value && definition.is(ops::reads_unaligned);
    inputs.push_back(id == no_value ? Tensor() : as_stored ? graph().values[id].data : *value(id));
    budget += most_folded_growth * static_cast<Index>(inputs.back().byte_size());
  }

  Tensors results;
  if (definition.form == ops::Form::eager) {
    results = op.evaluate({node, inputs});
  } else {
    for (const Type& type : types) {
      if (!type.concrete()) return {};
      budget -= ops::byte_size(type);
      if (budget < 0) return {};
    }
    const auto pointers = mapped(inputs, [](const Tensor& input) { return &input; });
    results = compute(options_.host, op, node, *this, types, pointers);
  }
  if (results.size() < types.size()) return {};
  Vars outputs;
  for (Tensor& result : results) outputs.push_back(constant(std::move(result)));
  for (std::size_t i = 0; i < types.size(); ++i) {
    if (types[i].dtype == DType::sequence) graph().values[outputs[i].id].type = types[i];
  }
  return outputs;
}

void Rewriter::keep(Node node) {
  for (const ValueId id : node.inputs) {
    if (id != no_value) ++slot(id).uses;
  }
  for (const ValueId id : node.outputs) slot(id).producer = static_cast<int>(nodes_.size());
  nodes_.push_back(std::move(node));
}

void Rewriter::replace(ValueId old, ValueId replacement) {
  const int uses = slot(old).uses;
  slot(old).replacement = replacement;
  slot(replacement).uses += uses;
  Value& value = graph().values[replacement];
  if (value.role == Role::computed) refine(value.type, graph().values[old].type);
  if (value.name.empty()) value.name = graph().values[old].name;
}

void Rewriter::release(ValueIds ids) {
  const auto is_unused = [&](ValueId id) { return slot(id).uses == 0; };
  while (!ids.empty()) {
    const ValueId id = ids.back();
    ids.pop_back();
    if (id == no_value || --slot(id).uses > 0) continue;
    // Dropping a weight as soon as it is packed keeps the peak at one copy of the model.
    if (Value& value = graph().values[id]; value.role == Role::constant) value.data = {};
    if (slot(id).producer < 0) continue;
    Node& producer = nodes_[slot(id).producer];
    if (!std::ranges::all_of(producer.outputs, is_unused)) continue;
    for (const ValueId input : std::exchange(producer.inputs, {})) ids.push_back(input);
  }
}

Rewriter::Slot& Rewriter::slot(ValueId id) {
  if (id >= std::ssize(slots_)) slots_.resize(graph().values.size());
  return slots_[id];
}

const Type& Rewriter::type(ValueId id) {
  Value& value = graph().values[id];
  const bool untracked = value.role == Role::constant && !value.borrowed && !value.type.elements;
  if (untracked && value.type.dtype == DType::i64) {
    value.type.elements = ops::tracked_type_of(value.data).elements;
  }
  return value.type;
}

const Tensor* Rewriter::value(ValueId id) {
  const Value& value = graph().values[id];
  return value.role == Role::input && options_.input_value ? options_.input_value(id)
                                                           : var(id).constant();
}

const Node* Rewriter::producer(Var x, const OpType& op) const {
  if (!x || x.id >= std::ssize(slots_) || slots_[x.id].producer < 0) return nullptr;
  const Node& node = nodes_[slots_[x.id].producer];
  return (op == OpType() || node.op == op) && !node.deferred ? &node : nullptr;
}

const Node* Rewriter::sole_producer(Var x, const OpType& op) const {
  return x && uses(x) <= 1 ? producer(x, op) : nullptr;
}

}  // namespace skerry::passes
