// A device runs only some operators, and cannot read the host's memory. This pass decides where
// each node runs, and makes the copies between the two explicit, so that each value has one home.
//
// The trap is shape arithmetic. A Reshape on the device needs its target while it is planned, and
// so on the host, and a Shape needs no elements at all. Such values therefore stay on the host and
// get no Transfer. The planner uploads them, like constants, if a kernel does read them.

#include <algorithm>
#include <utility>

#include "core/backend/transfer.h"
#include "core/ops/registry.h"
#include "core/passes/pipeline.h"

namespace skerry::passes {
namespace {

class Placer {
 public:
  Placer(Graph& graph, const Backend& device)
      : graph_(graph), device_(device), slots_(graph.values.size()) {}

  void run() {
    for (Node& node : graph_.nodes) choose_backend(node);
    choose_homes_of_state();
    for (const Node& node : graph_.nodes) {
      for (const ValueId id : node.inputs) {
        if (crosses(id, node)) slots_[id].is_read_elsewhere = true;
      }
    }

    // An upload comes as early as it can and a download as late, so that they interrupt the
    // device's kernels as seldom as possible.
    std::vector<Node> nodes = std::exchange(graph_.nodes, {});
    for (ValueId id = 0; id < std::ssize(slots_); ++id) {
      if (graph_.values[id].role != Role::computed) upload_if_needed(id);
    }
    for (Node& node : nodes) {
      for (ValueId& id : node.inputs) {
        if (crosses(id, node)) id = copy_of(id);
      }
      const ValueIds outputs = graph_.nodes.emplace_back(std::move(node)).outputs;
      for (const ValueId id : outputs) upload_if_needed(id);
    }
    for (ValueId& id : graph_.outputs) {
      if (slots_[id].home != nullptr) id = copy_of(id);
    }
  }

 private:
  struct Slot {
    const Backend* home = nullptr;
    bool is_shape = false;
    bool is_read_elsewhere = false;
    ValueId copy = no_value;
  };

  static bool reads_only_sizes(const Node& node) {
    return !node.deferred && node.op.is_any_of({Op::Shape, Op::Size});
  }

  bool is_known_to_planner(ValueId id) const {
    return id == no_value || graph_.values[id].role == Role::constant || slots_[id].is_shape;
  }

  bool is_shape_arithmetic(const Node& node) const {
    const auto is_small = [&](ValueId id) {
      const auto& dims = graph_.values[id].type.dims;
      return dims && product(*dims).known() && product(*dims).value() <= max_tracked_elements;
    };
    return reads_only_sizes(node) ||
           (!ops::definition_of(node).is(ops::random) && node.captures == 0 &&
            std::ranges::all_of(node.inputs, [&](ValueId id) { return is_known_to_planner(id); }) &&
            std::ranges::all_of(node.outputs, is_small));
  }

  bool suits_device(const Node& node) {
    const auto holds_numbers = [&](ValueId id) {
      if (id == no_value) return true;
      const DType dtype = graph_.values[id].type.dtype;
      return dtype != DType::undefined && dtype != DType::string && dtype != DType::sequence;
    };
    if (node.deferred || ops::definition_of(node).form != ops::Form::primitive ||
        !std::ranges::all_of(node.inputs, holds_numbers) ||
        !std::ranges::all_of(node.outputs, holds_numbers)) {
      return false;
    }
    try {
      ops::GraphFacts facts(graph_);
      return device_.objection(*ops::make_operator(node), {node, facts}).empty();
    } catch (const NotYetKnown&) {
      return false;
    }
  }

  void choose_backend(Node& node) {
    const bool is_shape = is_shape_arithmetic(node);
    node.backend = !is_shape && suits_device(node) ? &device_ : nullptr;
    for (const ValueId id : node.outputs) slots_[id] = {node.backend, is_shape};
  }

  /// State lives where its new value is computed. State that is only read lives on the device if a
  /// node there reads it.
  void choose_homes_of_state() {
    const auto move = [&](ValueId id, const Backend* home) {
      graph_.values[id].backend = slots_[id].home = home;
    };
    for (const Node& node : graph_.nodes) {
      for (const ValueId id : node.inputs) {
        if (node.backend != nullptr && id != no_value && graph_.values[id].role == Role::state)
          move(id, node.backend);
      }
    }
    for (const auto& [state, value] : graph_.updates) move(state, slots_[value].home);
  }

  bool crosses(ValueId id, const Node& reader) const {
    return !is_known_to_planner(id) && !reads_only_sizes(reader) &&
           slots_[id].home != reader.backend;
  }

  void upload_if_needed(ValueId id) {
    if (slots_[id].is_read_elsewhere && slots_[id].home == nullptr) copy_of(id);
  }

  /// The value on the other back end.
  ValueId copy_of(ValueId id) {
    if (slots_[id].copy == no_value) {
      Builder builder(graph_);
      const bool uploads = slots_[id].home == nullptr;
      const Var copy = ops::emit(Transfer{}, {builder.var(id)}, uploads ? "Upload" : "Download");
      graph_.values[copy.id] = {.name = graph_.values[id].name, .type = graph_.values[id].type};
      graph_.nodes.back().backend = uploads ? &device_ : nullptr;
      slots_[id].copy = copy.id;
    }
    return slots_[id].copy;
  }

  Graph& graph_;
  const Backend& device_;
  std::vector<Slot> slots_;  // For each value that the graph had before
};

}  // namespace

void place(Graph& graph, const Backend& device) { Placer(graph, device).run(); }

}  // namespace skerry::passes
