#include <algorithm>
#include <set>

#include "core/passes/match.h"
#include "train/model/graph_queries.h"
#include "train/model/loss.h"
#include "train/model/tracer.h"

namespace skerry::training {
namespace {

using Axis = std::optional<int>;

Index elements_after(const Shape& shape, int axis) {
  return element_count(std::span(shape).subspan(axis + 1));
}

/// Where an axis is after a reshape, if it is still whole.
Axis reshaped(int axis, const Shape& from, const Shape& to) {
  for (int i = 0; i < std::ssize(to); ++i) {
    if (to[i] == from[axis] && elements_after(to, i) == elements_after(from, axis)) return i;
  }
  return {};
}

/// Follows the axis of each layer's features through the nodes after it.
class FeatureAxes {
 public:
  FeatureAxes(const Graph& graph, const std::vector<Type>& inputs) : tracer_(graph, inputs) {
    for (const ValueId id : graph.inputs) axes_[id] = {};
    for (const Node& node : graph.nodes) {
      tracer_.add(node);
      if (std::ranges::none_of(node.inputs, [&](ValueId id) { return is_data(id); })) continue;
      for (const ValueId id : node.outputs) {
        if (id != no_value) axes_[id] = after(node, tracer_.shape(id));
      }
    }
  }

  Axis of(ValueId id) const { return is_data(id) ? axes_.at(id) : Axis(); }

 private:
  bool is_data(ValueId id) const { return axes_.contains(id); }

  Axis after(const Node& node, const Shape& shape) {
    const OpType& op = node.op;
    const int rank = static_cast<int>(shape.size());
    if (rank < 2 || op == Op::Einsum || op == Op::If || op == Op::Loop || op == Op::Scan) return {};
    if (is_convolution(op)) return 1;
    if (is_matrix_product(op)) {
      if (!is_data(node.input(0))) return rank - 2;
      return is_data(node.input(1)) ? Axis() : Axis(rank - 1);
    }
    if (is_recurrent(op) || (op == Op::Gather && !is_data(node.input(0)))) return rank - 1;
    if (op == Op::Softmax || op == Op::LogSoftmax) {
      const Index given = node.attributes.integer("axis", node.opset < 13 ? 1 : -1);
      const int axis = static_cast<int>(given < 0 ? given + rank : given);
      if (node.opset >= 13 || axis == rank - 1) return axis;
    }
    const Axis before = of(node.input(0));
    if (passes::only_reshapes(op))
      return before ? reshaped(*before, tracer_.shape(node.input(0)), shape) : Axis();
    if (op == Op::Transpose && before) {
      const Ints perm = node.attributes.ints("perm");
      return perm.empty() ? rank - 1 - *before
                          : static_cast<int>(std::ranges::find(perm, *before) - perm.begin());
    }
    // Any other operator leaves the axes in place, if it keeps their number.
    std::set<int> axes;
    for (const ValueId id : node.inputs) {
      if (of(id) && std::ssize(tracer_.shape(id)) == rank) axes.insert(*of(id));
    }
    return axes.size() == 1 ? Axis(*axes.begin()) : Axis();
  }

  ShapeTracer tracer_;
  std::map<ValueId, Axis> axes_;  ///< Of every value that depends on an input
};

}  // namespace

std::optional<int> last_layer_axis(const Graph& graph, std::size_t output,
                                   const std::vector<Type>& inputs) {
  try {
    return FeatureAxes(graph, inputs).of(graph.outputs[output]);
  } catch (const NotYetKnown&) {
    return {};  // A shape depends on the data.
  }
}

}  // namespace skerry::training
