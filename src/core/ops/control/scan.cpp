// Scan: a loop over the positions along an axis of some inputs.

#include <algorithm>
#include <array>

#include "core/ops/control/body.h"
#include "core/ops/eager.h"
#include "core/ops/table.h"

namespace skerry::ops {
namespace {

/// A list with an entry for each scan input or output, or none if all are 0.
struct ListOrZeros {
  ListOrZeros(const Attributes& a, std::string_view name, Index count) : list(a.ints(name)) {
    require(list.empty() || std::ssize(list) == count, "'{}' should have {} entries, but has {}",
            name, count, list.size());
  }

  Index operator[](std::size_t i) const { return list.empty() ? 0 : list[i]; }

  Ints list;
};

Type without_axis(Type type, Index axis) {
  type.elements.reset();
  if (type.dims) type.dims->erase(type.dims->begin() + normalize_axis(axis, type.rank()));
  return type;
}

/// In opset 8, input 0 holds the lengths, and all others have a batch axis in front.
struct Scan final : LoopOperator {
  bool batched;
  int first;  // The first state among the node's inputs
  int scanned;
  int states;
  ListOrZeros input_axes;
  ListOrZeros input_directions;
  ListOrZeros output_axes;
  ListOrZeros output_directions;

  explicit Scan(const Node& node)
      : batched(node.opset < 9),
        first(batched ? 1 : 0),
        scanned(count_scanned(node, own_inputs(node) - first)),
        states(own_inputs(node) - first - scanned),
        input_axes(node.attributes, "scan_input_axes", scanned),
        input_directions(node.attributes, batched ? "directions" : "scan_input_directions",
                         scanned),
        output_axes(node.attributes, "scan_output_axes", Body(node).outputs() - states),
        output_directions(node.attributes, "scan_output_directions",
                          Body(node).outputs() - states) {
    require(!batched || (input_axes.list.empty() && output_axes.list.empty()),
            "it cannot choose its axes before opset 9");
  }

  static int count_scanned(const Node& node, int inputs) {
    const Index count = node.attributes.integer("num_scan_inputs");
    require(count > 0 && count <= inputs, "'num_scan_inputs' is {}, but it has {} inputs", count,
            inputs);
    return static_cast<int>(count);
  }

  Carried carried(const Node& /*node*/) const override { return {0, 0, states}; }

  /// Of a state or a scan input, for one row of the batch.
  Type unbatched(const Operands& io, int i) const {
    if (i >= states || batched) element_type(io, first + i);
    return batched ? without_axis(io.type(first + i), 0) : io.type(i);
  }

  std::vector<Type> subgraph_inputs(const Operands& io) const override {
    std::vector<Type> types;
    for (int i = 0; i < states + scanned; ++i) {
      const Type type = unbatched(io, i);
      types.push_back(i < states ? type : without_axis(type, input_axes[i - states]));
    }
    return types;
  }

  void infer(Inference& io) const override {
    const Body body(io.node());
    const Type lead = unbatched(io, states);
    const Dim length = lead.dims ? (*lead.dims)[normalize_axis(input_axes[0], lead.rank())] : Dim();
    for (int i = 0; i < std::max(states, io.outputs()); ++i) {
      const Index axis = i < states || i >= body.outputs() ? 0 : output_axes[i - states];
      Type type = i < states ? body.carried_output(io, i, unbatched(io, i))
                             : body.stacked_output(io, i, axis, length);
      if (batched && type.dims) type.dims->insert(type.dims->begin(), Dim());
      io.set(i, std::move(type));
    }
  }

  int input_axis(std::span<const Tensor> inputs, int i) const {
    return normalize_axis(input_axes[i], plain_tensor(inputs[states + i], "a scan input").rank());
  }

  /// Scans the first `limit` positions of `inputs`, which are the states and the scan inputs.
  Tensors scan(const Evaluation& io, std::span<const Tensor> inputs,
               std::optional<Index> limit = {}) const {
    const Body body(io.node);
    std::vector<Shape> shapes;
    for (const Tensor& input : inputs) shapes.push_back(input.shape());
    const Index whole = shapes[states][input_axis(inputs, 0)];
    for (int i = 0; i < scanned; ++i) {
      Shape& shape = shapes[states + i];
      const auto axis = shape.begin() + input_axis(inputs, i);
      require(*axis == whole, "its scan inputs have the lengths {} and {}", whole, *axis);
      shape.erase(axis);
    }
    const Index length = limit.value_or(whole);
    require(length >= 0 && length <= whole, "a sequence length is {}, but the input has {} steps",
            length, whole);

    Tensors values(inputs.begin(), inputs.begin() + states);
    std::vector<TensorStack> stacks(std::max<Index>(std::ssize(io.node.outputs) - states, 0));
    for (Index step = 0; step < length; ++step) {
      for (int i = 0; i < scanned; ++i) {
        values.push_back(layer_of(inputs[states + i], input_axis(inputs, i),
                                  input_directions[i] != 0 ? length - 1 - step : step));
      }
      values = io.run("body", std::move(values));
      for (int i = 0; i < states; ++i) body.check_carried(i, values[i]);
      for (std::size_t i = 0; i < stacks.size(); ++i) stacks[i].push(values[states + i]);
      values.resize(states);
    }
    for (int i = 0; i < std::ssize(stacks); ++i) {
      values.push_back(length > 0 ? stacks[i].finish(output_axes[i], output_directions[i] != 0)
                                  : body.no_outputs(io, states + i, output_axes[i], shapes));
    }
    return values;
  }

  Tensors scan_no_rows(const Evaluation& io, std::span<const Tensor> inputs) const {
    std::vector<Shape> shapes;
    for (int i = 0; i < std::ssize(inputs); ++i) {
      const Shape& shape = inputs[i].shape();
      shapes.emplace_back(shape.begin() + std::min(i < states ? 1 : 2, inputs[i].rank()),
                          shape.end());
    }
    Tensors outputs(inputs.begin(), inputs.begin() + states);
    for (int i = states; i < std::ssize(io.node.outputs); ++i) {
      const Tensor none = Body(io.node).no_outputs(io, i, 0, shapes);
      Shape shape = none.shape();
      shape.insert(shape.begin() + 1, inputs[states].shape()[1]);
      outputs.push_back(none.reshaped(std::move(shape)));
    }
    return outputs;
  }

  /// Scans each row of the batch, and pads its scan outputs with zeros.
  Tensors scan_batch(const Evaluation& io, std::span<const Tensor> inputs) const {
    const Tensor& lead = plain_tensor(inputs[states], "a scan input");
    require(lead.rank() >= 2, "a scan input should have axes for the batch and the steps");
    const Index batch = lead.shape()[0];
    for (const Tensor& input : inputs) {
      require(plain_tensor(input, "each input").rank() > 0 && input.shape()[0] == batch,
              "each input should have a batch of {}, but one has the shape {}", batch,
              input.shape());
    }
    require(!io.has(0) || (io[0].dtype() == DType::i64 && io[0].size() == batch),
            "the sequence lengths should be {} of int64", batch);

    if (batch == 0) return scan_no_rows(io, inputs);

    std::vector<TensorStack> stacks(io.node.outputs.size());
    for (Index row = 0; row < batch; ++row) {
      Tensors values;
      for (const Tensor& input : inputs) values.push_back(layer_of(input, 0, row));
      values = scan(io, values, io.has(0) ? io[0].values<Index>()[row] : lead.shape()[1]);
      for (int i = 0; i < std::ssize(stacks); ++i) {
        if (i >= states) {
          Shape rest = values[i].shape();
          rest[0] = lead.shape()[1] - rest[0];
          values[i] = joined(std::array{values[i], Tensor::zeros(values[i].dtype(), rest)}, 0);
        }
        stacks[i].push(values[i]);
      }
    }
    Tensors outputs;
    for (const TensorStack& stack : stacks) outputs.push_back(stack.finish());
    return outputs;
  }

  Tensors evaluate(const Evaluation& io) const override {
    const auto inputs = io.inputs.subspan(first, states + scanned);
    return batched ? scan_batch(io, inputs) : scan(io, inputs);
  }
};

}  // namespace

Table scan_table() { return {define<Scan>("Scan", {0, any_number}, keeps_half)}; }

}  // namespace skerry::ops
