// Makes a model that was exported for a fixed batch take any batch.
//
// The graph is traced twice: as it is, and with more samples. An axis that differs between the two
// holds the batch. A size that should differ but does not was written into the model, and is
// replaced by one that is computed from the input's shape.

#include "train/model/open_batch.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/base/convert.h"
#include "core/ops/control/body.h"
#include "train/model/graph_queries.h"
#include "train/model/tracer.h"

namespace skerry::training {
namespace {

constexpr Index growth = 7;

std::vector<Type> grown(std::vector<Type> inputs) {
  for (Type& type : inputs) {
    if (type.dims) type.dims->at(0) = type.dims->at(0) * growth;
  }
  return inputs;
}

class BatchOpener {
 public:
  BatchOpener(Graph& graph, const std::vector<Type>& inputs)
      : graph_(graph),
        b_(graph),
        given_(graph, inputs),
        grown_(graph, grown(inputs)),
        batch_(inputs[0].dims.value_or(Dims()).at(0).value()) {}

  void run() {
    for (Node& node : std::exchange(graph_.nodes, {})) {
      given_.add(node);
      const std::size_t traced = graph_.nodes.size();
      open_node(node);
      graph_.nodes.push_back(std::move(node));
      for (std::size_t i = traced; i < graph_.nodes.size(); ++i) grown_.add(graph_.nodes[i]);
    }
  }

 private:
  /// The axis of a value that holds the batch, or -1.
  int batch_axis(ValueId id) {
    const Shape before = given_.shape(id);
    const Shape after = grown_.shape(id);
    const auto differs = std::ranges::mismatch(before, after).in1;
    return differs == before.end() ? -1 : static_cast<int>(differs - before.begin());
  }

  /// What a size that holds the batch becomes, as a tensor of rank 1.
  Var opened(Index size) {
    require(size % batch_ == 0, "a size of {} holds no batch of {}", size, batch_);
    const Var samples = shape_of(b_.var(graph_.inputs[0]), 0, 1);
    return size == batch_ ? samples : samples * b_.ints({size / batch_});
  }

  /// Opens entry `at` of the sizes that are input `i`, if that is a fixed one.
  void open_size(Node& node, int i, Index at) {
    const Tensor* sizes = grown_[node.input(i)].constant();
    if (sizes == nullptr || at < 0 || at >= sizes->size()) return;
    const Index size = to_ints(*sizes)[at];
    const Tensor* before = given_[node.input(i)].constant();
    if (size <= 0 || before == nullptr || to_ints(*before)[at] != size) return;
    const Var old = b_.var(node.input(i));
    Vars parts = {opened(size)};
    if (at > 0) parts.insert(parts.begin(), slice(old, 0, 0, at));
    if (at + 1 < sizes->size()) parts.push_back(slice(old, 0, at + 1, sizes->size()));
    node.inputs[i] = concat(parts, 0).id;
  }

  /// Repeats input `i` for each sample along `axis`, unless it holds the batch already.
  void expand_to_batch(Node& node, std::size_t i, Index axis) {
    const Shape shape = given_.shape(node.input(i));
    if (axis < 0 || axis >= std::ssize(shape) || batch_axis(node.input(i)) >= 0) return;
    const Var first = slice(b_.var(node.input(i)), axis, 0, 1);
    Vars sizes = {opened(shape[axis])};
    if (const Index after = std::ssize(shape) - axis - 1; after > 0)
      sizes.push_back(b_.ints(Ints(after, 1)));
    node.inputs[i] = call(Op::Expand, {first, concat(sizes, 0)}).id;
  }

  /// Opens the axis of a Reshape's output that has as many elements before it as the batch axis had
  /// in the input.
  void open_reshape(Node& node, int axis) {
    const Shape from = given_.shape(node.input(0));
    const Shape to = given_.shape(node.output());
    const Index before = element_count(from, 0, axis) * std::max<Index>(outer_[node.input(0)], 1);
    int at = 0;
    Index passed = 1;
    while (at + 1 < std::ssize(to) && passed * to[at] <= before && passed < before)
      passed *= to[at++];
    // A batch of 1 is ambiguous. From [T, 1, H, D] to [T, E] it merges into the first axis, but
    // from [T, 1, E] to [T, H, D] into the second.
    const bool splits = std::ssize(to) - at > std::ssize(from) - axis - 1;
    if (passed == before && at > 0 && from[axis] == batch_ && to[at] != batch_ && !splits)
      passed /= to[--at];
    outer_[node.output()] = before / passed;
    open_size(node, 1, at);
  }

  void open_node(Node& node) {
    const auto lead =
        std::ranges::find_if(node.inputs, [&](ValueId id) { return batch_axis(id) >= 0; });
    if (lead == node.inputs.end()) return;
    const int axis = batch_axis(*lead);
    const Shape shape = given_.shape(*lead);
    const Index from_end = std::ssize(shape) - axis;
    const auto rank = [&](ValueId id) { return std::ssize(given_.shape(id)); };
    for (const ValueId id : node.outputs) outer_[id] = outer_[*lead];

    const OpType& op = node.op;
    if (op == Op::Reshape) {
      open_reshape(node, axis);
    } else if (op == Op::Resize && node.input(3) != no_value) {
      const Ints axes = node.attributes.ints("axes");
      open_size(node, 3, axes.empty() ? axis : std::ranges::find(axes, axis) - axes.begin());
    } else if (op == Op::Expand) {
      open_size(node, 1, element_count(given_.shape(node.input(1))) - from_end);
    } else if (is_recurrent(op)) {
      expand_to_batch(node, 4, 0);
      for (const int i : {5, 6}) expand_to_batch(node, i, node.attributes.flag("layout") ? 0 : 1);
    } else if (op == Op::Loop || op == Op::Scan) {
      const Index end = ops::own_inputs(node) - node.attributes.integer("num_scan_inputs", 0);
      for (Index i = op == Op::Loop ? 2 : 0; i < end; ++i) {
        const Shape state = given_.shape(node.input(i));
        if (state.size() > 1 && state[0] == batch_) expand_to_batch(node, i, 0);
      }
    } else if (op == Op::Concat) {
      for (std::size_t i = 0; i < node.inputs.size(); ++i) expand_to_batch(node, i, axis);
    } else if (shape[axis] > 1 && (op == Op::Add || op == Op::Sub || op == Op::Mul ||
                                   op == Op::Div || op == Op::Where)) {
      for (std::size_t i = 0; i < node.inputs.size(); ++i) {
        const Index at = rank(node.input(i)) - from_end;
        if (at >= 0 && given_.shape(node.input(i))[at] > 1) expand_to_batch(node, i, at);
      }
    }
  }

  Graph& graph_;
  Builder b_;
  ShapeTracer given_;
  ShapeTracer grown_;
  Index batch_;
  std::map<ValueId, Index> outer_;  // For a batch merged with earlier axes: their size
};

}  // namespace

void open_batch(Graph& graph, const std::vector<Type>& inputs) {
  BatchOpener(graph, inputs).run();
  for (const ValueId id : graph.inputs) {
    if (auto& dims = graph.values[id].type.dims) dims->at(0) = Dim::fresh_symbol();
  }
}

void open_first_axis(std::span<ValueInfo> inputs) {
  for (ValueInfo& input : inputs) {
    if (input.shape && !input.shape->empty()) input.shape->front() = {-1, "batch"};
  }
}

bool are_close(const Tensor& a, const Tensor& b) {
  const std::vector<double> wanted = to_doubles(a);
  double largest = 0;
  for (const double x : wanted) largest = std::max(largest, std::abs(x));
  return a.shape() == b.shape() &&
         std::ranges::equal(wanted, to_doubles(b), [&](double x, double y) {
           return !(std::abs(x - y) > 2e-5 * largest) && std::isnan(x) == std::isnan(y);
         });
}

}  // namespace skerry::training
