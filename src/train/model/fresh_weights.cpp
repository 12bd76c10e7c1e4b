#include <algorithm>
#include <cmath>

#include "core/base/convert.h"
#include "core/base/split_mix.h"
#include "train/model/fingerprint.h"
#include "train/model/graph_queries.h"
#include "train/model/tracer.h"
#include "train/model/weights.h"

namespace skerry::training {
namespace {

/// How many products go into one output of a layer.
Index fan_in(const Node& node, ShapeTracer& tracer) {
  const Shape w = tracer.shape(node.input(1));
  // In a body, only the shapes of weights are known.
  if (const Shape first = tracer.shape(node.input(0)); w.empty() && !first.empty())
    return first.back();
  if (w.size() < 2) return element_count(w);
  if (is_recurrent(node.op)) {
    const Shape recurrent = tracer.shape(node.input(2));
    return recurrent.empty() ? 1 : recurrent.back();
  }
  if (is_convolution(node.op)) return element_count(w, 1, static_cast<int>(w.size()));
  return w.end()[node.attributes.flag("transB") ? -1 : -2];
}

/// Fills the value with uniform random numbers within `spread` of `centre`.
void fill(Value& value, float centre, double spread, Index seed) {
  const std::uint64_t key = split_mix(Fingerprint().add(value.name).value(), seed);
  value.data = Tensor(DType::f32, value.data.shape());
  value.borrowed = false;
  for (std::uint64_t i = 0; float& x : value.data.values<float>()) {
    const double unit = static_cast<double>(split_mix(key, i++) >> 11) * 0x1p-52 - 1;
    x = centre + static_cast<float>(unit * spread);
  }
}

bool keeps_classes(const OpType& op) {
  return op.is_any_of({Op::Softmax, Op::LogSoftmax, Op::Sigmoid, Op::Log, Op::Identity, Op::Flatten,
                       Op::Reshape, Op::Squeeze, Op::Unsqueeze, Op::Cast, Op::Dropout, Op::Relu,
                       Op::GlobalAveragePool, Op::AveragePool, Op::ReduceMean, Op::Transpose});
}

class HeadReplacer {
 public:
  HeadReplacer(Graph& graph, Index old_classes, Index classes, const std::vector<Type>& inputs)
      : graph_(graph), tracer_(graph, inputs), old_classes_(old_classes), classes_(classes) {
    for (const Node& node : graph.nodes) tracer_.add(node);
  }

  ValueIds run(ValueId id) {
    while (producers_[id] >= 0) {
      Node& node = graph_.nodes[producers_[id]];
      int next = 0;
      if (node.op == Op::Gemm || node.op == Op::MatMul || node.op == Op::Conv)
        return replace_layer(node);
      if (node.op == Op::Add && is_fixed(node.input(0)) != is_fixed(node.input(1))) {
        next = is_fixed(node.input(0)) ? 1 : 0;
        replace_bias(node, 1 - next);
      } else if (node.op == Op::DequantizeLinear || node.op == Op::QuantizeLinear) {
        // The old range says nothing of the new scores.
        node = {Op::Identity, node.name, newest_opset, {node.input(0)}, node.outputs};
      } else if (!keeps_classes(node.op)) {
        no_head(describe(node));
      }
      const Tensor* sizes = node.op == Op::Reshape ? tracer_[node.input(1)].constant() : nullptr;
      if (sizes != nullptr && std::ranges::count(to_ints(*sizes), old_classes_) > 0) {
        const Ints shape = resized(to_ints(*sizes));
        node.inputs[1] = graph_.add_constant(Tensor::of({std::ssize(shape)}, shape));
      }
      id = node.input(next);
    }
    no_head("an input");
  }

 private:
  [[noreturn]] static void no_head(std::string_view found) {
    fail(
        "a new head replaces a last Gemm, MatMul or Conv with weights of its own, but the scores "
        "come from {}; export the model with as many classes as the data has",
        found);
  }

  /// The constant that a value is made from, or none.
  ValueId source_of(ValueId id) const {
    while (id != no_value && producers_[id] >= 0) id = graph_.nodes[producers_[id]].input(0);
    return id != no_value && graph_.values[id].role == Role::constant ? id : no_value;
  }
  bool is_fixed(ValueId id) const {
    return id != no_value && !depends_on_input_[id] && source_of(id) != no_value;
  }

  /// With the last of its sizes that counts classes changed.
  Shape resized(Shape shape) const {
    const auto found = std::find(shape.rbegin(), shape.rend(), old_classes_);
    if (found != shape.rend()) *found = classes_;
    return shape;
  }

  void replace(Node& node, int i, const Shape& shape) {
    const std::string name = graph_.values[source_of(node.input(i))].name;
    node.inputs[i] = graph_.add_constant(Tensor::zeros(DType::f32, shape), name);
    made_.push_back(node.inputs[i]);
  }

  void replace_bias(Node& node, int i) { replace(node, i, resized(tracer_.shape(node.input(i)))); }

  ValueIds replace_layer(Node& node) {
    Shape w = tracer_.shape(node.input(1));
    const std::size_t axis =
        node.op == Op::Conv || node.attributes.flag("transB") ? 0 : w.size() - 1;
    if (!is_fixed(node.input(1)) || w.size() < 2 || w[axis] != old_classes_ ||
        node.attributes.integer("group", 1) != 1 ||
        tracer_[node.input(0)].type().dtype != DType::f32) {
      no_head(describe(node));
    }
    w[axis] = classes_;
    replace(node, 1, w);
    if (is_fixed(node.input(2))) replace_bias(node, 2);
    return made_;
  }

  Graph& graph_;
  std::vector<int> producers_ = find_producers(graph_);
  std::vector<bool> depends_on_input_ = reached_from(graph_, graph_.inputs);
  ShapeTracer tracer_;
  Index old_classes_;
  Index classes_;
  ValueIds made_;
};

}  // namespace

void initialize(Graph& graph, const std::vector<Weight>& chosen, const std::vector<Type>& inputs,
                Index seed) {
  ShapeTracer tracer(graph, inputs);
  ValueIds within;  // These exist only in an outline, and have no type
  for (const Node& node : graph.nodes) {
    if (node.op == carry_op || node.op == step_op || node.op == join_op)
      within.push_back(node.output());
  }
  const std::vector<bool> is_untyped = reached_from(graph, within);
  for (const Node& node : graph.nodes) {
    if (!node.outputs.empty() && !is_untyped[node.output()]) tracer.add(node);
  }
  for (const Weight& weight : chosen) {
    const Node& layer = graph.nodes[weight.layer];
    Value& value = graph.values[weight.id];
    if (weight.kind == Weight::Kind::layer) {
      fill(value, 0, 1 / std::sqrt(std::max<Index>(fan_in(layer, tracer), 1)), seed);
    } else if (weight.kind == Weight::Kind::embedding) {
      fill(value, 0, std::sqrt(3.0), seed);
    } else if (weight.kind == Weight::Kind::scale || weight.kind == Weight::Kind::variance) {
      fill(value, 1, 0, seed);
    } else if (weight.kind != Weight::Kind::doubtful && weight.kind != Weight::Kind::other) {
      fill(value, weight.kind == Weight::Kind::slope ? 0.25F : 0.0F, 0, seed);
    }
  }
}

ValueIds replace_head(Graph& graph, std::size_t output, Index old_classes, Index classes,
                      const std::vector<Type>& inputs) {
  return HeadReplacer(graph, old_classes, classes, inputs).run(graph.outputs[output]);
}

}  // namespace skerry::training
