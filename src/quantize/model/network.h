#pragma once

#include <array>

#include "quantize/model/range.h"
#include "quantize/model/roles.h"

namespace skerry::quantization {

/// A layer's weights and bias. They are copies that equalization may change; `Network::current`
/// writes them into a graph.
struct LayerConstants {
  Tensor weights;  ///< As the node takes them. Never changed in place
  Floats bias;     ///< One for each output channel, or none
  Index groups = 1;
  int axis = 0;  ///< The axis of `weights` that has the output channels: 0 or 1

  Index channels() const { return weights.shape()[axis]; }

  /// How many weights each of `channels()` has.
  Index depth() const { return weights.size() / channels(); }

  /// The weights as a new matrix with a row for each channel, and back.
  Tensor rows() const;
  Tensor from_rows(const Tensor& rows) const;
};

/// The unit that gets a width: a node with the bias and clamps that follow it, or an input of the
/// model. Nothing is rounded within a step.
struct Step {
  Kind kind = Kind::floating;
  std::string name;
  std::string op;          ///< Such as "Conv+Relu"
  OpType first_op;         ///< That of its first node; `Op::other` for an input
  std::vector<int> nodes;  ///< Positions in the graph
  ValueIds operands;       ///< The first inputs of its first node: those to quantize
  ValueIds results;        ///< Those that are float32

  std::optional<LayerConstants> layer;
  ValueId sum = no_value;  ///< A layer's result with its bias, before any clamp

  /// The input that takes a layer's bias. `bias_node` is negative if there can be none.
  int bias_node = -1;
  int bias_input = 2;

  /// Whether it is that operator, with nothing fused into it.
  bool is(Op kind) const { return op == OpType(kind).name(); }

  /// Whether it is those two, fused.
  bool is(Op first, Op second) const { return op == format("{}+{}", first, second); }
  bool is_sigmoid() const { return is(Op::Sigmoid) || is(Op::HardSigmoid); }
  bool only_moves() const { return kind == Kind::moves || kind == Kind::joins; }

  /// Whether it is a convolution or a matrix product, with constant weights or without.
  bool multiplies() const { return role_of(first_op).kind == Kind::layer; }
};

/// Statistics of one float tensor over the calibration samples.
struct TensorStats {
  Range range;
  Range held_out;  ///< Over the held-out samples. Empty once equalization has scaled it

  /// The range of each channel of axis 1, if that has a fixed size: over the even batches, and over
  /// the odd ones. Their difference shows how reliable the ranges are.
  std::vector<std::array<Range, 2>> channels;

  Shape shape;      ///< In the first batch
  Index count = 0;  ///< Of all its values
};

/// Fewer values than this say next to nothing about a range.
inline constexpr Index least_values_for_range = 8;

/// A float graph, cut into steps, with the statistics of its tensors.
struct Network {
  /// `apart` marks the nodes that stay in float, which are not fused into the step before them.
  Network(Graph portable, const std::vector<bool>& apart, std::vector<TensorStats> stats = {});

  /// The graph with the present weights and biases of the layers. Values keep their numbers.
  Graph current() const;

  const Node& node(const Step& step) const { return graph.nodes[step.nodes[0]]; }
  bool is_constant(ValueId id) const { return graph.values[id].role == Role::constant; }
  const Tensor& data(ValueId id) const { return graph.values[id].data; }
  bool is_float(ValueId id) const {
    return id != no_value && graph.values[id].type.dtype == DType::f32;
  }
  bool is_output(ValueId id) const { return std::ranges::count(graph.outputs, id) > 0; }

  /// The step that gives the value. Negative for a constant, or for no value.
  int source(ValueId id) const { return id == no_value ? -1 : producer[id]; }

  /// The step that reads the value, if one input of one node is all that does. Else null.
  const Step* sole_reader(ValueId id) const {
    return readers[id].size() == 1 && !is_output(id) ? &steps[readers[id][0]] : nullptr;
  }

  /// The results of all steps.
  ValueIds tensors() const;

  Graph graph;
  std::vector<Step> steps;  ///< In an order in which they can run

  // For each value, as positions in `steps`.
  std::vector<int> producer;  ///< Negative for a constant
  std::vector<std::vector<int>> readers;

  std::vector<TensorStats> stats;  ///< For each value, once they are collected
};

/// Whether the step selects its results from a constant, as an embedding lookup does.
bool is_table(const Network& network, const Step& step);

/// The node's name, or else that of its first output.
std::string name_of(const Graph& graph, const Node& node);

/// Sets an input of `node`, and adds left-out inputs before it if need be.
void set_input(Node& node, int position, ValueId value);

}  // namespace skerry::quantization
