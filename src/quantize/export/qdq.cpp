#include "quantize/export/qdq.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <utility>

#include "core/base/convert.h"
#include "core/graph/names.h"
#include "core/passes/quantized/match_layer.h"

namespace skerry::quantization {
namespace {

class QdqWriter {
 public:
  explicit QdqWriter(const Recipe& recipe)
      : recipe_(recipe),
        network_(recipe.network),
        placement_(recipe.placement),
        graph_(network_.current()),
        rounded_(network_.graph.values.size()) {
    std::iota(rounded_.begin(), rounded_.end(), 0);
    for (const Value& value : network_.graph.values) names_.reserve(value.name);
    for (const Node& node : graph_.nodes) names_.reserve(node.name);
    float_nodes_ = std::exchange(graph_.nodes, {});
  }

  QdqGraph write() && {
    for (int i = 0; i < std::ssize(network_.steps); ++i) write_step(i);
    for (ValueId& id : graph_.outputs) id = as_given(id);
    for (const ValueId id :
         std::set(network_.graph.outputs.begin(), network_.graph.outputs.end())) {
      if (as_given(id) == id) continue;
      const std::string name = graph_.values[id].name;
      graph_.values[id].name = names_.make(name + "_float");
      graph_.values[as_given(id)].name = name;
    }
    ValueIds given(rounded_.size());
    for (ValueId id = 0; id < std::ssize(given); ++id) given[id] = as_given(id);
    return {std::move(graph_), std::move(rounded_), std::move(given)};
  }

 private:
  /// What a float operator reads for `id`: the rounded value if a quantized step gives it. An input
  /// of the model needs no rounding.
  ValueId as_given(ValueId id) const {
    if (id == no_value || id >= std::ssize(rounded_)) return id;
    const int step = network_.producer[id];
    const bool is_rounded =
        step >= 0 && placement_.is_quantized(step) && network_.steps[step].kind != Kind::input;
    return is_rounded ? rounded_[id] : id;
  }

  ValueId constant(Tensor data, const std::string& name) {
    return graph_.add_constant(std::move(data), names_.make(name));
  }

  ValueId add(Op op, ValueIds inputs, const std::string& name, DType dtype,
              Attributes attributes = {}) {
    const Type type{dtype, graph_.values[inputs[0]].type.dims};
    const bool quantizes = op == Op::QuantizeLinear;
    const ValueId id = graph_.add_value(
        {.name = names_.make(name + (quantizes ? "_quantized" : "_dequantized")), .type = type});
    graph_.nodes.push_back({.op = op,
                            .name = names_.make(format("{}_{}", name, op)),
                            .inputs = std::move(inputs),
                            .outputs = {id},
                            .attributes = std::move(attributes)});
    return id;
  }

  /// `source`, which holds the network's value `id`, quantized and dequantized with that value's
  /// parameters.
  ValueId round(ValueId id, ValueId source, int bits) {
    if (!is_integer_width(bits)) return source;
    ValueId& result = copies_.try_emplace({id, bits}, no_value).first->second;
    if (result != no_value) return result;
    const Value& value = network_.graph.values[id];
    const std::string& name = value.name;
    const QuantParams quant = recipe_.params(id, bits);
    const ValueId scale = constant(scalar_tensor(quant.scale(), DType::f32), name + "_scale");
    const ValueId zero =
        constant(scalar_tensor(quant.zero_point(), quant.dtype), name + "_zero_point");
    const ValueId integers =
        network_.is_constant(id)
            ? constant(quantized(value.data, quant), name + "_quantized")
            : add(Op::QuantizeLinear, {source, scale, zero}, name, quant.dtype);
    return result = add(Op::DequantizeLinear, {integers, scale, zero}, name, DType::f32);
  }

  ValueId dequantized_constant(const Tensor& integers, Floats scales, int axis,
                               const std::string& name) {
    Shape shape = {std::ssize(scales)};
    Attributes attributes = {{"axis", axis}};
    if (!recipe_.constraints.per_channel_weights || scales.size() == 1) {
      scales.resize(1);
      shape = {};
      attributes = {};
    }
    return add(Op::DequantizeLinear,
               {constant(integers, name + "_quantized"),
                constant(Tensor::of(shape, scales), name + "_scale"),
                constant(Tensor::zeros(integers.dtype(), shape), name + "_zero_point")},
               name, DType::f32, std::move(attributes));
  }

  void quantize_layer(int i) {
    const Step& step = network_.steps[i];
    const QuantizedWeights weights = recipe_.weights(i);
    float_nodes_[step.nodes[0]].inputs[1] = dequantized_constant(
        weights.integers, weights.scales, step.layer->axis, step.name + "_weight");
    const Floats bias = recipe_.bias(i);
    if (bias.empty()) return;
    const float input = recipe_.input_scale(i);
    if (input == 0) {
      return set_input(float_nodes_[step.bias_node], step.bias_input,
                       constant(Tensor::of({std::ssize(bias)}, bias), step.name + "_float_bias"));
    }
    Floats scales;
    std::vector<std::int32_t> integers;
    for (std::size_t c = 0; c < bias.size(); ++c) {
      scales.push_back(input * weights.scales[c % weights.scales.size()]);
      integers.push_back(
          numeric_cast<std::int32_t>(std::rint(static_cast<double>(bias[c]) / scales[c])));
    }
    set_input(float_nodes_[step.bias_node], step.bias_input,
              dequantized_constant(Tensor::of({std::ssize(integers)}, integers), scales, 0,
                                   step.name + "_bias"));
  }

  void write_step(int i) {
    const Step& step = network_.steps[i];
    for (const int position : step.nodes) {
      for (ValueId& id : float_nodes_[position].inputs) id = as_given(id);
    }
    for (std::size_t k = 0; k < placement_.operand_bits[i].size(); ++k) {
      float_nodes_[step.nodes[0]].inputs[k] =
          round(step.operands[k], rounded_[step.operands[k]], placement_.operand_bits[i][k]);
    }
    if (step.layer && placement_.has_integer_weights(i)) quantize_layer(i);
    for (const int position : step.nodes) graph_.nodes.push_back(std::move(float_nodes_[position]));
    for (const ValueId id : step.results) rounded_[id] = round(id, id, placement_.bits[id]);
  }

  const Recipe& recipe_;
  const Network& network_;
  const Placement& placement_;
  Graph graph_;
  ValueIds rounded_;
  std::vector<Node> float_nodes_;
  std::map<std::pair<ValueId, int>, ValueId> copies_;
  UniqueNames names_;
};

}  // namespace

QdqGraph write_qdq(const Recipe& recipe) { return QdqWriter(recipe).write(); }

void keep_biases_apart(Graph& graph, int source_opset) {
  const auto has_16_bits = [](const Value& value) {
    return value.type.dtype == DType::i16 || value.type.dtype == DType::u16;
  };
  if (source_opset < 21 && std::ranges::none_of(graph.values, has_16_bits)) return;
  const Wiring wiring(graph);
  for (Node& bias : graph.nodes) {
    const Node* add = bias.op == Op::DequantizeLinear ? wiring.sole_reader(bias.output()) : nullptr;
    if (add == nullptr || add->op != Op::Add) continue;
    const Node* product = wiring.producer(add->input(add->input(0) == bias.output() ? 1 : 0));
    if (product == nullptr || product->op != Op::MatMul) continue;
    const auto x = passes::match_dequantize(graph, wiring.producer(product->input(0)));
    const int rank = graph.values[product->output()].type.rank();
    Value& integers = graph.values[bias.inputs[0]];
    if (!x || x->quant.dtype != DType::i8 || rank < 3 || integers.type.dtype != DType::i32)
      continue;
    Shape shape(rank, 1);
    shape.back() = integers.data.size();
    integers.data = integers.data.reshaped(shape);
    integers.type = type_of(integers.data);
    graph.values[bias.output()].type.dims = integers.type.dims;
    if (bias.attributes.has("axis")) bias.attributes.set({"axis", rank - 1});
  }
}

}  // namespace skerry::quantization
