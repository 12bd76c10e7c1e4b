#include "tools/commands/common/quantized_inputs.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/base/convert.h"

namespace skerry {
namespace {

/// What lies before a range is computed a second time, so it must stay a small part of the model.
constexpr int most_float_layers = 4;

bool has_fixed_scale(const Node& node) {
  return node.op == Op::QuantizeLinear || node.op == Op::MicrosoftQuantizeLinear;
}

/// Whether the node, or one in its subgraphs, rounds floats to a few bits.
bool quantizes(const Node& node) {
  if (has_fixed_scale(node) || node.op.name().find("DynamicQuantize") != std::string::npos)
    return true;
  return std::ranges::any_of(node.attributes, [](const Attribute& attribute) {
    const auto* body = std::get_if<Subgraph>(&attribute.value);
    return body != nullptr && std::ranges::any_of((*body)->nodes, quantizes);
  });
}

bool reads_only_shape(const Node& node) { return node.op == Op::Shape || node.op == Op::Size; }

bool moves_or_scales(const Node& node) {
  return node.op.is_any_of({Op::Add, Op::BatchNormalization, Op::Cast, Op::Concat, Op::Div,
                            Op::Flatten, Op::Gather, Op::Identity, Op::Mul, Op::Pad, Op::Reshape,
                            Op::Resize, Op::Slice, Op::SpaceToDepth, Op::Split, Op::Squeeze,
                            Op::Sub, Op::Transpose, Op::Unsqueeze});
}

bool is_layer(const Node& node) {
  return node.op.is_any_of(
      {Op::Conv, Op::ConvTranspose, Op::GRU, Op::Gemm, Op::LSTM, Op::MatMul, Op::RNN});
}

/// Wider integers are indices, sizes and masks.
bool holds_measurements(DType dtype) {
  return is_float(dtype) || (is_integer(dtype) && size_of(dtype) <= 2);
}

/// How a value comes from the inputs.
struct Path {
  int input = -1;  ///< The first that it depends on; negative for none
  int layers = 0;
  bool is_direct = true;  ///< Only moves and scalings
  bool has_ended = false;
};

Path path_through(const Node& node, const std::vector<Path>& paths) {
  Path path;
  if (reads_only_shape(node)) {
    path.has_ended = node.input(0) != no_value && paths[node.input(0)].has_ended;
    return path;
  }
  for (const ValueId id : node.inputs) {
    if (id == no_value) continue;
    const Path& before = paths[id];
    path = {path.input < 0 ? before.input : path.input, std::max(path.layers, before.layers),
            path.is_direct && before.is_direct, path.has_ended || before.has_ended};
  }
  if (path.input < 0) return path;
  path.layers += is_layer(node) ? 1 : 0;
  path.is_direct = path.is_direct && moves_or_scales(node);
  path.has_ended =
      path.has_ended || quantizes(node) || node.captures > 0 || path.layers > most_float_layers;
  return path;
}

/// The numbers in input `i`, or none unless it is a constant.
std::vector<double> constant_numbers(const Graph& graph, const Node& node, int i) {
  if (node.input(i) == no_value || graph.values[node.input(i)].role != Role::constant) return {};
  Value value = graph.values[node.input(i)];
  const DType dtype = value.type.dtype;
  if (!is_float(dtype) && !is_integer(dtype)) return {};
  return to_doubles(value.owned_data());
}

/// Of a node that `has_fixed_scale`. With a scale for each channel, it covers all their ranges.
std::optional<InputRange> range_of(const Graph& graph, const Node& node) {
  const bool has_zero = node.input(2) != no_value;
  const Index code = node.attributes.integer("output_dtype", 0);
  const DType dtype = has_zero    ? graph.values[node.input(2)].type.dtype
                      : code != 0 ? dtype_from_onnx(code)
                                  : DType::u8;
  const std::vector<double> scales = constant_numbers(graph, node, 1);
  const std::vector<double> zeros =
      has_zero ? constant_numbers(graph, node, 2) : std::vector<double>(scales.size());
  if (!is_integer(dtype) || scales.empty() || zeros.size() != scales.size()) return std::nullopt;

  const double codes = std::exp2(bits_of(dtype));
  const double lowest = name_of(dtype).starts_with('u') ? 0 : -codes / 2;
  InputRange range{.value = node.input(0)};
  for (std::size_t i = 0; i < scales.size(); ++i) {
    const double first = (lowest - zeros[i]) * scales[i];
    const double last = (lowest + codes - 1 - zeros[i]) * scales[i];
    range.low = std::min({range.low, first, last});
    range.high = std::max({range.high, first, last});
    range.step = std::max(range.step, std::abs(scales[i]));
  }
  return range;
}

/// Where a function of one number is as good as constant: below `low`, and above `high`.
struct Flats {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
};

Flats flats_of(const Graph& graph, const Node& node) {
  const OpType& op = node.op;
  if (op == Op::Relu) return {.low = 0};
  if (op == Op::Sigmoid) return {-4, 4};
  if (op.is_any_of({Op::Erf, Op::HardSigmoid, Op::Tanh})) return {-2, 2};
  if (op.is_any_of({Op::Gelu, Op::HardSwish})) return {.low = -2};
  if (op.is_any_of({Op::Celu, Op::Elu, Op::Exp, Op::Mish, Op::Selu, Op::Softplus, Op::Swish}))
    return {.low = -3};
  Flats flats;
  if (op != Op::Clip) return flats;
  if (const auto low = constant_numbers(graph, node, 1); low.size() == 1) flats.low = low[0];
  if (const auto high = constant_numbers(graph, node, 2); high.size() == 1) flats.high = high[0];
  return flats;
}

/// Where all readers of a quantized tensor are flat. Quantizers leave such parts out of its range.
Flats flats_after(const Graph& graph, const Node& quantize) {
  std::set<ValueId> copies = {quantize.output()};
  std::set<ValueId> gates;  // Sigmoids of it, which make a SiLU when they multiply it
  std::vector<Flats> readers;
  for (const Node& node : graph.nodes) {
    const auto reads = [&](const std::set<ValueId>& ids) {
      return std::ranges::any_of(node.inputs, [&](ValueId id) { return ids.contains(id); });
    };
    const bool recodes = has_fixed_scale(node) || node.op.name().ends_with("DequantizeLinear");
    if (recodes && reads(gates)) gates.insert(node.output());
    if (!reads(copies) || reads_only_shape(node)) continue;
    if (node.op.name().ends_with("DequantizeLinear")) {
      copies.insert(node.output());
      continue;
    }
    if (node.op.name().ends_with("Sigmoid")) gates.insert(node.output());
    readers.push_back(node.op == Op::Mul && reads(gates) ? Flats{.low = -3}
                                                         : flats_of(graph, node));
  }
  const auto is_copy = [&](ValueId id) { return copies.contains(id); };
  if (readers.empty() || std::ranges::any_of(graph.outputs, is_copy)) return {};
  return {std::ranges::min(readers, {}, &Flats::low).low,
          std::ranges::max(readers, {}, &Flats::high).high};
}

}  // namespace

std::vector<InputRange> input_ranges(const Graph& graph) {
  std::vector<Path> paths(graph.values.size());
  for (int i = 0; i < std::ssize(graph.inputs); ++i) {
    if (holds_measurements(graph.values[graph.inputs[i]].type.dtype))
      paths[graph.inputs[i]].input = i;
  }
  std::vector<InputRange> direct;
  std::vector<InputRange> indirect;
  for (const Node& node : graph.nodes) {
    const Path after = path_through(node, paths);
    for (const ValueId id : node.outputs) paths[id] = after;
    if (!has_fixed_scale(node) || node.input(0) == no_value) continue;
    const Path& path = paths[node.input(0)];
    if (path.input < 0 || path.has_ended) continue;
    std::optional<InputRange> range = range_of(graph, node);
    if (!range) continue;
    range->input = path.input;
    const Flats flats = flats_after(graph, node);
    // Behind a layer, quantizers also drop a Relu whose work the range does.
    range->is_flat_below =
        range->low <= flats.low + range->step || (!path.is_direct && range->low == 0);
    range->is_flat_above = range->high >= flats.high - range->step;
    (path.is_direct ? direct : indirect).push_back(*range);
  }
  for (const InputRange& range : indirect) {
    if (std::ranges::count(direct, range.input, &InputRange::input) == 0) direct.push_back(range);
  }
  return direct;
}

bool quantizes_nan(const Graph& graph, std::size_t input) {
  std::vector<bool> is_reached(graph.values.size());
  is_reached[graph.inputs[input]] = true;
  for (const Node& node : graph.nodes) {
    const auto reaches = [&](ValueId id) { return id != no_value && is_reached[id]; };
    if (reads_only_shape(node) || std::ranges::none_of(node.inputs, reaches)) continue;
    if (node.op == Op::IsNaN || (node.op == Op::Equal && node.input(0) == node.input(1)))
      return false;
    if (quantizes(node)) return true;
    for (const ValueId id : node.outputs) is_reached[id] = true;
  }
  return false;
}

}  // namespace skerry
