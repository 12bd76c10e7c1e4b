// A device runs only some operators, and cannot read the host's memory. This pass decides where
// each node runs, and makes the copies between the two explicit, so that each value has one home.
//
// The device keeps each node with multiply-adds that it supports, and the host gets what the device
// refuses. The other nodes are cheap on either side, and are parted by a minimum cut of the values
// between them. A graph's own inputs and outputs count for nothing there, so a graph that the
// device supports goes to it whole.
//
// The trap is shape arithmetic. A Reshape on the device needs its target while it is planned, and
// so on the host, and a Shape needs no elements at all. Such values therefore stay on the host and
// get no Transfer. The planner uploads them, like constants, if a kernel does read them.

#include <utility>

#include "core/backend/transfer.h"
#include "core/ops/inference.h"
#include "core/ops/lowered/conv.h"
#include "core/ops/lowered/integers.h"
#include "core/ops/lowered/packed_matmul.h"
#include "core/ops/lowered/products.h"
#include "core/ops/nn/recurrent.h"
#include "core/passes/placement/min_cut.h"
#include "core/passes/placement/placement.h"
#include "core/passes/placement/sizes.h"
#include "core/passes/subgraphs.h"

namespace skerry::passes {
namespace {

/// To start a copy and wait for it takes about as long as to copy this many bytes.
constexpr double latency_in_bytes = 256 << 10;

/// What an open size is taken to be.
constexpr Index usual_size = 16;

Index cost_of_copy(const Type& type) {
  double bytes = type.dims ? static_cast<double>(size_of(type.dtype)) : latency_in_bytes;
  for (const Dim dim : type.dims.value_or(Dims()))
    bytes *= static_cast<double>(dim.value_or(usual_size));
  return static_cast<Index>(latency_in_bytes + std::min(bytes, 1e12));
}

template <class... Lowered>
bool is_one_of(const Node& node) {
  return (... || (ops::as<Lowered>(node) != nullptr));
}

bool has_multiply_adds(const Node& node) {
  return is_one_of<ops::Conv, ops::FilterGradient, ops::IntegerConv, ops::BatchedMatMul,
                   ops::PackedMatMul, ops::Attention, ops::Recurrence>(node) ||
         node.op.is_any_of({Op::Conv, Op::ConvTranspose, Op::Gemm, Op::MatMul});
}

bool holds_numbers(const Type& type) {
  return type.dtype != DType::undefined && type.dtype != DType::string &&
         type.dtype != DType::sequence;
}

/// Notes the values whose elements an operator asks for in vain.
class NotingFacts final : public ops::Facts {
 public:
  explicit NotingFacts(Graph& graph) : facts_(graph) {}

  const Type& type(ValueId id) override { return facts_.type(id); }

  const Tensor* value(ValueId id) override {
    const Tensor* elements = facts_.value(id);
    if (elements == nullptr) missed.push_back(id);
    return elements;
  }

  ValueIds missed;

 private:
  ops::GraphFacts facts_;
};

class Placer {
 public:
  Placer(Graph& graph, const Backend& device)
      : graph_(graph),
        device_(device),
        homes_(graph.values.size()),
        copies_(graph.values.size(), no_value),
        sets_shape_(graph.nodes.size()) {}

  void run(bool is_nested) {
    bool has_work = false;
    for (int i = 0; i < std::ssize(graph_.nodes); ++i) {
      Node& node = graph_.nodes[i];
      const bool is_shape = is_shape_arithmetic(graph_, node);
      for (const ValueId id : node.outputs) graph_.values[id].from_sizes = is_shape;
      node.fallback = is_shape ? "it depends on no input's elements" : objection(node);
      node.backend = node.fallback.empty() ? &device_ : nullptr;
      if (node.backend != nullptr) sets_shape_[i] = inputs_that_set_shapes(node);
      has_work |= node.backend != nullptr && has_multiply_adds(node);
    }
    if (is_nested && !has_work) {
      for (Node& node : graph_.nodes) move_to_host(node, "it is too little work for a submission");
      return;
    }
    place_cheap_nodes();
    choose_homes();
    add_transfers();
  }

 private:
  std::string objection(const Node& node) {
    if (node.deferred) return "its types or shapes are not known until it runs";
    if (has_subgraphs(node)) return "the CPU steers branches and loops";
    if (ops::definition_of(node).form != ops::Form::primitive)
      return "its results are strings or sequences, or their shapes depend on data";
    for (const ValueIds* ids : {&node.inputs, &node.outputs}) {
      for (const ValueId id : *ids) {
        if (id != no_value && !holds_numbers(graph_.values[id].type))
          return "its operands are not known to be tensors of numbers";
      }
    }
    try {
      ops::GraphFacts facts(graph_);
      return device_.objection(*ops::make_operator(node), {node, facts});
    } catch (const NotYetKnown&) {
      return "it needs a size or a value that is not known until it runs";
    }
  }

  /// For each input, whether the planner will need its elements. `infer` may give up at the first
  /// that it misses, so the short lists after that one count too, if they are of its kind.
  std::vector<bool> inputs_that_set_shapes(const Node& node) {
    NotingFacts facts(graph_);
    ops::infer_outputs(*ops::make_operator(node), node, facts);
    std::vector<bool> sets_shape;
    const Value* missed = nullptr;
    for (const ValueId id : node.inputs) {
      const Value* input = id != no_value ? &graph_.values[id] : nullptr;
      if (std::ranges::count(facts.missed, id) > 0) missed = input;
      sets_shape.push_back(input != nullptr && missed != nullptr &&
                           (input == missed ||
                            (is_short_list(*input) && (is_integer(input->type.dtype) ||
                                                       input->type.dtype == missed->type.dtype))));
    }
    return sets_shape;
  }

  static void move_to_host(Node& node, std::string_view reason) {
    if (std::exchange(node.backend, nullptr) != nullptr) node.fallback = reason;
  }

  /// Calls `visit(input, home)` for each input of `node` that may need a Transfer, with the back
  /// end on which the node needs it. The node is, or was, at `position`.
  template <class Visit>
  void for_each_read(Node& node, int position, const Visit& visit) {
    for (std::size_t i = 0; i < node.inputs.size() && !reads_only_sizes(node); ++i) {
      if (is_known_to_planner(graph_, node.inputs[i])) continue;
      visit(node.inputs[i],
            node.backend != nullptr && !sets_shape_[position][i] ? &device_ : nullptr);
    }
  }

  void place_cheap_nodes() {
    const int host = static_cast<int>(graph_.nodes.size());
    const int device = host + 1;
    std::vector<Net> nets(graph_.values.size());
    for (int i = 0; i < host; ++i) {
      Node& node = graph_.nodes[i];
      const int vertex = node.backend == nullptr ? host : has_multiply_adds(node) ? device : i;
      for (const ValueId id : node.outputs) nets[id].vertices.push_back(vertex);
      for_each_read(node, i, [&](ValueId id, const Backend* home) {
        nets[id].vertices.push_back(home != nullptr ? vertex : host);
      });
    }
    for (const Update update : graph_.updates) nets[update.value].vertices.push_back(device);
    for (std::size_t id = 0; id < nets.size(); ++id) {
      const Value& value = graph_.values[id];
      if (value.role == Role::state || value.backend != nullptr)
        nets[id].vertices.push_back(device);
      if (value.role != Role::input || value.backend != nullptr)
        nets[id].weight = cost_of_copy(value.type);
    }
    const std::vector<bool> is_on_host = minimum_cut(device + 1, nets, host, device);
    for (int i = 0; i < host; ++i) {
      if (is_on_host[i]) move_to_host(graph_.nodes[i], "it is cheap, and saves copying there");
    }
  }

  /// Other engines may share the state, and are likely to want it on the device. So it stays on the
  /// host only if the host reads it, and the device does not compute it or, if nothing does, read
  /// it.
  void choose_homes() {
    std::vector<bool> host_reads(homes_.size());
    std::vector<bool> device_uses(homes_.size());
    for (const ValueId id : graph_.inputs) homes_[id] = graph_.values[id].backend;
    for (int i = 0; Node & node : graph_.nodes) {
      for (const ValueId id : node.outputs) homes_[id] = node.backend;
      for_each_read(node, i++, [&](ValueId id, const Backend* home) {
        (home != nullptr ? device_uses : host_reads)[id] = true;
      });
    }
    for (const auto [state, value] : graph_.updates) device_uses[state] = homes_[value] != nullptr;
    for (std::size_t id = 0; id < homes_.size(); ++id) {
      Value& value = graph_.values[id];
      if (value.role == Role::state && holds_numbers(value.type) &&
          (device_uses[id] || !host_reads[id])) {
        value.backend = homes_[id] = &device_;
      }
    }
  }

  void add_transfers() {
    const auto bring = [&](ValueId& id, const Backend* home) {
      if (homes_[id] != home) id = copy_of(id);
    };
    std::vector<Node> nodes = std::exchange(graph_.nodes, {});
    for (int i = 0; Node & node : nodes) {
      for_each_read(node, i++, bring);
      graph_.nodes.push_back(std::move(node));
    }
    for (ValueId& id : graph_.outputs) bring(id, nullptr);
    for (Update& update : graph_.updates) bring(update.value, homes_[update.state]);
  }

  /// The value on the other back end.
  ValueId copy_of(ValueId id) {
    if (copies_[id] == no_value) {
      Builder builder(graph_);
      const bool uploads = homes_[id] == nullptr;
      const Var copy = ops::emit(Transfer{}, {builder.var(id)}, uploads ? "Upload" : "Download");
      graph_.values[copy.id] = {.name = graph_.values[id].name, .type = graph_.values[id].type};
      graph_.nodes.back().backend = uploads ? &device_ : nullptr;
      copies_[id] = copy.id;
    }
    return copies_[id];
  }

  Graph& graph_;
  const Backend& device_;

  // For each value and each node that the graph had before.
  std::vector<const Backend*> homes_;
  ValueIds copies_;
  std::vector<std::vector<bool>> sets_shape_;
};

}  // namespace

void place(Graph& graph, const Backend& device, bool is_nested) {
  Placer(graph, device).run(is_nested);
}

}  // namespace skerry::passes
