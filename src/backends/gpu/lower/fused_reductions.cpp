// LogSoftmax, RMSNormalization and the gradients of the normalizations arrive as several reductions
// along the same axes, with expressions between them. Each would be a launch and a pass over
// memory. This pass makes one node of them, whose kernel keeps a row in registers.
//
// A walk forward gives each node the rows of the nearest reduction before it. A walk backward then
// puts a node in the group of a reader, if it has that group's rows. The group runs where its last
// node did. So a node may join only if its other readers come later, and is then one more output.

#include "backends/gpu/lower/fused_reductions.h"

#include <algorithm>
#include <set>

#include "backends/gpu/lower/rules.h"
#include "core/base/text.h"
#include "core/graph/order.h"
#include "core/ops/math/reductions.h"
#include "core/ops/nn/normalization.h"
#include "core/ops/registry.h"
#include "core/passes/match.h"

namespace skerry::gpu {
namespace {

using FusedPart = FusedReductions::Part;

/// Rows that do not lie along the last axis are fused only up to this length.
constexpr Index most_scattered_terms = 64;

Dims kept_dims(Dims dims, ops::AxisSet axes) {
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    if (axes[axis]) dims[axis] = 1;
  }
  return dims;
}

/// The tensor that a reduction reads, and its axes. Open sizes count as equal: where they turn out
/// not to be, the node's stages get a launch each.
struct ReducedRows {
  bool match(const ReducedRows& other) const {
    return axes == other.axes && !conflict(dims, other.dims);
  }

  /// Whether a value has one element for each term, or one for each row.
  bool suit(const Dims& other) const {
    return !conflict(other, dims) || !conflict(other, kept_dims(dims, axes));
  }

  bool are_worth_fusing() const {
    Dims terms;
    bool are_last = true;
    for (std::size_t axis = 0; axis < dims.size(); ++axis) {
      if (axes[axis]) terms.push_back(dims[axis]);
      are_last &= axes[axis] || terms.empty();
    }
    return !terms.empty() &&
           (are_last || product(terms).value_or(max_elements) <= most_scattered_terms);
  }

  Dims dims;
  ops::AxisSet axes;
};

/// A node that can be a part.
struct Fusable {
  FusedPart part;
  ValueIds inputs;
  std::optional<ReducedRows> rows;  ///< Its own, or else those of a reduction before it
  bool reduces = false;
};

std::optional<Fusable> as_fusable(Graph& graph, const Node& node) {
  if (node.backend == nullptr || node.outputs.size() != 1) return {};
  ops::GraphFacts facts(graph);
  const ops::Operands io(node, facts);
  const auto op = ops::make_operator(node);
  Fusable found = {{}, node.inputs};
  ops::Expression& expression = found.part.expression;
  if (const auto* own = ops::as<ops::Expression>(node)) {
    expression = *own;
  } else if (const auto* reduce = dynamic_cast<const ops::Reduce*>(op.get())) {
    if (io.dtype(0) != DType::f32 || reduce->reduction == Reduction::product) return {};
    expression = {{{.input = 0}}, {{reduce->reduction, reduce->axes(io), reduce->keep_dims}}};
    found.inputs.resize(1);
  } else if (const auto* norm = dynamic_cast<const ops::LayerNormalization*>(op.get())) {
    found.part = {.kind = FusedPart::Kind::layer_normalization, .epsilon = norm->epsilon};
    std::erase(found.inputs, no_value);
  } else if (node.op == Op::Softmax) {
    found.part.kind = FusedPart::Kind::softmax;
  } else {
    return {};
  }
  const Dims dims = ops::broadcast_inputs(io, {}, 0, static_cast<int>(found.inputs.size()));
  const bool is_expression = found.part.kind == FusedPart::Kind::expression;
  if (is_expression && !expression.reduction) return found;
  const ops::AxisSet axes = is_expression
                                ? expression.reduction->axes & ~(~ops::AxisSet() << dims.size())
                                : ops::AxisSet().set(dims.size() - 1);
  found.rows = {dims, axes};
  found.reduces = true;
  if (!found.rows->are_worth_fusing() || (is_expression && !expression.reduction->keep_dims))
    return {};
  return found;
}

class RowGrouper {
 public:
  explicit RowGrouper(Graph& graph)
      : graph_(graph),
        fusables_(graph.nodes.size()),
        readers_(graph.values.size()),
        groups_(graph.nodes.size()),
        roots_(graph.nodes.size(), -1) {}

  void run() {
    const int count = static_cast<int>(graph_.nodes.size());
    find_rows();
    for (const ValueId id : graph_.results()) readers_[id].push_back(count);
    for (int i = count - 1; i >= 0; --i) {
      if (fusables_[i]) choose_group(i);
    }
    std::vector<Node> nodes;
    for (int i = 0; i < count; ++i) {
      if (roots_[i] < 0 || !is_worth_fusing(groups_[roots_[i]])) {
        nodes.push_back(graph_.nodes[i]);
      } else if (roots_[i] == i) {
        nodes.push_back(fused(groups_[i]));
      }
    }
    graph_.nodes = std::move(nodes);
    prune(graph_);
  }

 private:
  /// Positions of nodes, in their order. The last is the root.
  using Members = std::set<int>;

  ValueId result_of(int node) const { return graph_.nodes[node].output(); }

  bool has_rows(int node, const ReducedRows& rows) const {
    const auto& dims = graph_.values[result_of(node)].type.dims;
    return fusables_[node]->reduces ? fusables_[node]->rows->match(rows) : dims && rows.suit(*dims);
  }

  void find_rows() {
    std::vector<std::optional<ReducedRows>> rows_of(graph_.values.size());
    for (int i = 0; i < std::ssize(graph_.nodes); ++i) {
      for (const ValueId id : graph_.nodes[i].inputs) {
        if (id != no_value) readers_[id].push_back(i);
      }
      try {
        fusables_[i] = as_fusable(graph_, graph_.nodes[i]);
      } catch (const NotYetKnown&) {
        continue;
      }
      if (!fusables_[i]) continue;
      std::optional<ReducedRows>& rows = fusables_[i]->rows;
      for (const ValueId id : fusables_[i]->inputs) {
        if (!rows && rows_of[id] && has_rows(i, *rows_of[id])) rows = rows_of[id];
      }
      rows_of[result_of(i)] = rows;
    }
  }

  void choose_group(int node) {
    // Its first reader must be in the group, since all readers outside come after the root.
    const std::vector<int>& readers = readers_[result_of(node)];
    const int root = !readers.empty() && readers[0] < std::ssize(roots_) ? roots_[readers[0]] : -1;
    const auto can_wait = [&](int reader) { return reader > root || roots_[reader] == root; };
    if (root >= 0 && has_rows(node, *fusables_[root]->rows) &&
        std::ranges::all_of(readers, can_wait)) {
      Members larger = groups_[root];
      larger.insert(node);
      if (inputs_of(larger).size() + outputs_of(larger).size() <= FusedReductions::max_operands) {
        groups_[root] = std::move(larger);
        roots_[node] = root;
        return;
      }
    }
    if (fusables_[node]->rows) groups_[roots_[node] = node] = {node};
  }

  ValueIds inputs_of(const Members& members) const {
    ValueIds inputs;
    for (const int member : members) {
      for (const ValueId id : fusables_[member]->inputs) {
        const auto gives_it = [&](int other) { return result_of(other) == id; };
        if (std::ranges::none_of(members, gives_it) && std::ranges::count(inputs, id) == 0)
          inputs.push_back(id);
      }
    }
    return inputs;
  }

  /// The root's comes first.
  ValueIds outputs_of(const Members& members) const {
    const int root = *members.rbegin();
    ValueIds outputs = {result_of(root)};
    for (const int member : members) {
      if (member != root && readers_[result_of(member)].back() > root)
        outputs.push_back(result_of(member));
    }
    return outputs;
  }

  bool is_worth_fusing(const Members& members) const {
    return members.size() > 1 &&
           std::ranges::any_of(members, [&](int member) { return fusables_[member]->reduces; });
  }

  Node fused(const Members& members) const {
    const Node& root = graph_.nodes[*members.rbegin()];
    const ValueIds inputs = inputs_of(members);
    ValueIds values = inputs;
    const auto number_of = [&](ValueId id) {
      return static_cast<int>(std::ranges::find(values, id) - values.begin());
    };
    FusedReductions op = {fusables_[*members.rbegin()]->rows->axes};
    Strings labels;
    for (const int member : members) {
      op.parts.push_back(fusables_[member]->part);
      op.parts.back().arguments = mapped(fusables_[member]->inputs, number_of);
      values.push_back(result_of(member));
      const Node& node = graph_.nodes[member];
      labels.push_back(node.lowered ? node.label : format("{}", node.op));
    }
    const ValueIds outputs = outputs_of(members);
    for (const ValueId id : outputs)
      op.results.push_back(number_of(id) - static_cast<int>(inputs.size()));

    Builder builder(graph_);
    Node node = ops::lowered_node(std::make_shared<ops::LoweredAs<FusedReductions>>(std::move(op)),
                                  mapped(inputs, [&](ValueId id) { return builder.var(id); }),
                                  join(labels, "+"));
    node.name = root.name;
    node.backend = root.backend;
    node.outputs = outputs;
    return node;
  }

  Graph& graph_;
  std::vector<std::optional<Fusable>> fusables_;  // For each node
  std::vector<std::vector<int>> readers_;         // For each value. The graph's end reads results
  std::vector<Members> groups_;                   // For each root
  std::vector<int> roots_;                        // For each node: that of its group, or -1
};

/// A Softmax along another axis than the last arrives between two Transposes.
Vars untranspose_softmax(passes::Rewriter& r, const Node& node) {
  const Node* softmax =
      node.op == Op::Transpose ? r.sole_producer(r.in(node, 0), Op::Softmax) : nullptr;
  const Node* before = softmax != nullptr ? r.producer(r.in(*softmax, 0), Op::Transpose) : nullptr;
  if (before == nullptr || before->backend == nullptr) return {};
  const Ints perm = passes::perm_of(r, *before);
  const Var x = r.in(*before, 0);
  const ReducedRows rows = {x.dims(), ops::AxisSet().set(perm.back())};
  if (passes::perm_of(r, node) != passes::inverse(perm) || !rows.are_worth_fusing()) return {};
  const FusedPart part = {.kind = FusedPart::Kind::softmax, .arguments = {0}};
  return {passes::rebuild_as(FusedReductions{rows.axes, {part}, {0}}, r, *softmax, {x}, "Softmax")};
}

}  // namespace

void FusedReductions::infer(ops::Inference& io) const {
  for (int i = 0; i < std::ssize(results); ++i) io.set_dtype(i, DType::f32);
  std::vector<Dims> values;
  values.reserve(io.inputs() + parts.size());
  for (int i = 0; i < io.inputs(); ++i) values.push_back(io.dims(i));
  for (const Part& part : parts) {
    Dims dims;
    for (const int argument : part.arguments) dims = broadcast(dims, values[argument]);
    if (part.kind == Part::Kind::layer_normalization) {
      require(!conflict(dims, values[part.arguments[0]]),
              "the scale and the bias should have {} elements", values[part.arguments[0]].back());
    }
    values.push_back(part.expression.reduction ? kept_dims(dims, axes) : dims);
  }
  for (int i = 0; const int part : results) io.set(i++, DType::f32, values[io.inputs() + part]);
}

void fuse_reduced_rows(passes::Rewriter& r) {
  r.sweep(passes::first_of<untranspose_softmax>);
  RowGrouper(r.graph()).run();
}

}  // namespace skerry::gpu
