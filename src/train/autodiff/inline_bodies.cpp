// Unrolls loops and resolves branches, so that no subgraph needs a gradient.
//
// The nodes of each body are copied as they were loaded, once for each call. A shape tracer follows
// alongside, and finds the sizes and small constants that decide a branch or end a loop. If a path
// turns out to depend on the data, all that was copied for that node must be taken back.

#include "train/autodiff/inline_bodies.h"

#include <algorithm>
#include <utility>

#include "core/base/convert.h"
#include "core/base/interrupt.h"
#include "core/graph/order.h"
#include "core/ops/control/body.h"
#include "core/passes/subgraphs.h"
#include "train/autodiff/autodiff.h"
#include "train/model/bodies.h"
#include "train/model/separate_weights.h"
#include "train/model/tracer.h"

namespace skerry::training {
namespace {

/// Every node is planned and keeps its result for the backward pass, so their number is limited.
constexpr std::size_t max_nodes = 100'000;

/// Thrown to leave a node with its subgraphs.
struct CannotInline {
  std::string reason;
};

std::vector<Type> input_types(const Graph& graph) {
  std::vector<Type> types;
  types.reserve(graph.inputs.size());
  for (const ValueId id : graph.inputs) types.push_back(graph.values[id].type);
  return types;
}

class Inliner {
 public:
  explicit Inliner(Graph& graph) : graph_(graph), b_(graph), tracer_(graph, input_types(graph)) {}

  void run() {
    for (Node& node : std::exchange(graph_.nodes, {})) add(std::move(node));
    for (const auto& [state, value] : statistics_) graph_.updates.push_back({state, value});
  }

 private:
  Var traced(ValueId id) {
    while (traced_ < graph_.nodes.size()) {
      Node node = graph_.nodes[traced_++];
      // Only `differentiate` supports Dropout in training mode, and the types are the same in both
      // modes.
      if (node.op == Op::Dropout && node.inputs.size() > 2) node.inputs.resize(2);
      tracer_.add(node);
    }
    return tracer_[id];
  }

  Ints numbers(ValueId id, std::string_view what) {
    const Tensor* value = traced(id).constant();
    if (value == nullptr) throw CannotInline{format("{} depends on the data", what)};
    return to_ints(*value);
  }

  Index number(ValueId id, std::string_view what) {
    const Ints all = numbers(id, what);
    require(all.size() == 1, "{} should be one number", what);
    return all[0];
  }

  Index size_of_axis(ValueId id, Index axis) {
    const Type& type = traced(id).type();
    const Dim size = type.dims ? (*type.dims)[ops::normalize_axis(axis, type.rank())] : Dim();
    if (!size.known()) throw CannotInline{"its number of steps depends on the data"};
    return size.value();
  }

  Vars vars(const ValueIds& ids) {
    Vars all;
    for (const ValueId id : ids) all.push_back(b_.var(id));
    return all;
  }

  ValueIds parts(ValueId id, Index axis, const Ints& sizes, bool keeps_axis) {
    if (sizes.empty()) throw CannotInline{"it has no steps"};
    ValueIds all;
    for (const Var part : b_.add(Op::Split, {b_.var(id), b_.ints(sizes)}, {{"axis", axis}},
                                 static_cast<int>(sizes.size())))
      all.push_back(keeps_axis ? part.id : squeeze(part, {axis}).id);
    return all;
  }

  ValueId stacked(const ValueIds& ids, Index axis) {
    if (ids.empty()) throw CannotInline{"it has no steps"};
    Vars layers = vars(ids);
    for (Var& layer : layers) layer = unsqueeze(layer, {axis});
    return concat(layers, axis).id;
  }

  ValueIds call_body(const Node& node, std::string_view name, ValueIds arguments) {
    check_interrupt();
    if (++calls_ + graph_.nodes.size() > max_nodes)
      throw CannotInline{format("its steps come to over {} nodes", max_nodes)};
    return copy_body(graph_, node, node.attributes.graph(name), std::move(arguments),
                     [&](Node inner) {
                       chain_statistics(inner);
                       add(std::move(inner));
                     });
  }

  /// A BatchNormalization in a body moves its running statistics once for each call.
  void chain_statistics(Node& node) {
    const auto is_state = [&](int i) {
      return node.input(i) != no_value && graph_.values[node.inputs[i]].role == Role::state;
    };
    if (node.op != Op::BatchNormalization || !is_state(3) || !is_state(4)) return;
    use_batch_statistics(node);
    for (const int i : {3, 4}) {
      ValueId& latest = statistics_.try_emplace(node.inputs[i], node.inputs[i]).first->second;
      node.inputs[i] = std::exchange(latest, node.outputs.emplace_back(graph_.add_value({})));
    }
  }

  ValueIds run_loop(const Node& node) {
    constexpr std::string_view what = "its number of trips";
    const ops::Body body(node);
    const int own = ops::own_inputs(node);
    const auto is_given = [&](int i) { return i < own && node.inputs[i] != no_value; };
    const auto scalar = [&](int i, Index value, DType dtype) {
      const Tensor data = scalar_tensor(static_cast<double>(value), dtype);
      return graph_.add_constant(body.input(i).rank() == 1 ? data.reshaped({1}) : data);
    };
    const Index max_trips =
        is_given(0) ? number(node.inputs[0], what) : std::numeric_limits<Index>::max();
    bool continues = !is_given(1) || number(node.inputs[1], what) != 0;
    ValueIds values(node.inputs.begin() + std::min(own, 2), node.inputs.begin() + own);
    const int carried = static_cast<int>(values.size());
    require(body.outputs() > carried, "the body of {} has too few outputs", describe(node));
    std::vector<ValueIds> stacks(body.outputs() - 1 - carried);
    for (Index trip = 0; trip < max_trips && continues; ++trip) {
      values.insert(values.begin(), {scalar(0, trip, DType::i64), scalar(1, 1, DType::boolean)});
      const ValueIds outputs = call_body(node, "body", std::move(values));
      continues = number(outputs[0], what) != 0;
      values = {outputs.begin() + 1, outputs.begin() + 1 + carried};
      for (std::size_t i = 0; i < stacks.size(); ++i) stacks[i].push_back(outputs[1 + carried + i]);
    }
    for (const ValueIds& stack : stacks) values.push_back(stacked(stack, 0));
    return values;
  }

  ValueIds run_scan(const Node& node) {
    const auto choice = [&](std::string_view name, std::size_t i) {
      const Ints list = node.attributes.ints(name);
      return i < list.size() ? list[i] : 0;
    };
    const Index scanned = node.attributes.integer("num_scan_inputs");
    const Index states = ops::own_inputs(node) - scanned;
    require(scanned > 0 && states >= 0 && states <= ops::Body(node).outputs(),
            "{} has other inputs or outputs than 'num_scan_inputs' needs", describe(node));
    std::vector<ValueIds> inputs;
    for (Index i = 0; i < scanned; ++i) {
      const ValueId id = node.inputs[states + i];
      const Index axis = choice("scan_input_axes", i);
      inputs.push_back(parts(id, axis, Ints(size_of_axis(id, axis), 1), false));
      require(inputs[i].size() == inputs[0].size(), "the scan inputs of {} differ in length",
              describe(node));
      if (choice("scan_input_directions", i) != 0) std::ranges::reverse(inputs[i]);
    }
    ValueIds values(node.inputs.begin(), node.inputs.begin() + states);
    std::vector<ValueIds> stacks(ops::Body(node).outputs() - states);
    for (std::size_t step = 0; step < inputs[0].size(); ++step) {
      for (const ValueIds& input : inputs) values.push_back(input[step]);
      values = call_body(node, "body", std::move(values));
      for (std::size_t i = 0; i < stacks.size(); ++i) stacks[i].push_back(values[states + i]);
      values.resize(states);
    }
    for (std::size_t i = 0; i < stacks.size(); ++i) {
      if (choice("scan_output_directions", i) != 0) std::ranges::reverse(stacks[i]);
      values.push_back(stacked(stacks[i], choice("scan_output_axes", i)));
    }
    return values;
  }

  ValueIds run_bodies(const Node& node) {
    if (node.op == Op::Loop) return run_loop(node);
    if (node.op == Op::Scan && node.opset >= 9) return run_scan(node);
    if (node.op != Op::If) throw CannotInline{"it has no gradient"};
    const bool holds = number(node.input(0), "its branch") != 0;
    return call_body(node, holds ? "then_branch" : "else_branch", {});
  }

  ValueIds split_to_items(const Node& node) {
    const Index axis = node.attributes.integer("axis", 0);
    const Index whole = size_of_axis(node.input(0), axis);
    if (node.input(1) == no_value)
      return parts(node.input(0), axis, Ints(whole, 1), node.attributes.flag("keepdims", true));
    Ints sizes = numbers(node.input(1), "the size");
    if (traced(node.input(1)).type().rank() == 0) {
      const Index each = sizes[0];
      require(each > 0, "{} should split into parts of a positive size", describe(node));
      sizes.assign(whole / each, each);
      if (whole % each > 0) sizes.push_back(whole % each);
    }
    return parts(node.input(0), axis, sizes, true);
  }

  /// Records the items of the sequence that `node` makes. If the node reads a tensor from a
  /// sequence whose items are known, this gives the value that equals its output.
  ValueIds follow_sequence(const Node& node) {
    const OpType& op = node.op;
    if (op == Op::SequenceEmpty || op == Op::SequenceConstruct) items_[node.output()] = node.inputs;
    if (op == Op::SplitToSequence) items_[node.output()] = split_to_items(node);
    if (!items_.contains(node.input(0))) return {};
    ValueIds items = items_[node.input(0)];
    const Index length = std::ssize(items);
    const auto position = [&](int i, Index last) {
      const Index at = node.input(i) == no_value ? last : number(node.input(i), "the position");
      require(at >= -length && at <= last && last >= 0,
              "{}: position {} is out of range for a sequence of {}", describe(node), at, length);
      return at < 0 ? at + length : at;
    };
    if (op == Op::SequenceAt) return {items[position(1, length - 1)]};
    if (op == Op::SequenceLength) return {b_.scalar(static_cast<double>(length), DType::i64).id};
    if (op == Op::ConcatFromSequence && length > 0) {
      const Index axis = node.attributes.integer("axis");
      return {node.attributes.flag("new_axis") ? stacked(items, axis)
                                               : concat(vars(items), axis).id};
    }
    if (op == Op::SequenceInsert) items.insert(items.begin() + position(2, length), node.input(1));
    if (op == Op::SequenceErase) items.erase(items.begin() + position(1, length - 1));
    if (op == Op::SequenceInsert || op == Op::SequenceErase || op == Op::Identity)
      items_[node.output()] = std::move(items);
    return {};
  }

  void add(Node node) {
    const bool has_bodies = passes::has_subgraphs(node);
    const std::size_t before = graph_.nodes.size();
    const auto statistics = statistics_;
    ValueIds outputs;
    try {
      outputs = has_bodies ? run_bodies(node) : follow_sequence(node);
    } catch (const CannotInline& refusal) {
      graph_.nodes.resize(before);
      traced_ = std::min(traced_, before);
      statistics_ = statistics;
      edit_bodies(node, [](Graph& body) { enter_inference_mode(body); });
      if (has_bodies) node.why_not_inlined = refusal.reason;
    }
    if (outputs.empty()) return graph_.nodes.push_back(std::move(node));
    require(outputs.size() >= node.outputs.size(), "{} has more outputs than it can give",
            describe(node));
    for (std::size_t i = 0; i < node.outputs.size(); ++i)
      add({Op::Identity, node.name, newest_opset, {outputs[i]}, {node.outputs[i]}});
  }

  Graph& graph_;
  Builder b_;
  ShapeTracer tracer_;
  std::size_t traced_ = 0;  // How many nodes the tracer has seen
  std::size_t calls_ = 0;
  std::map<ValueId, ValueIds> items_;      // Of the sequences whose items are known
  std::map<ValueId, ValueId> statistics_;  // From state to its latest value
};

}  // namespace

void inline_bodies(Graph& graph) {
  const auto needs_it = [](const Node& node) {
    return passes::has_subgraphs(node) ||
           node.op.is_any_of({Op::SequenceEmpty, Op::SequenceConstruct, Op::SplitToSequence});
  };
  if (std::ranges::none_of(graph.nodes, needs_it)) return;
  prune(graph);
  Inliner(graph).run();
  prune(graph);
}

std::string why_not_inlined(const Node& node) {
  return node.why_not_inlined.empty() ? "it has no gradient" : node.why_not_inlined;
}

}  // namespace skerry::training
