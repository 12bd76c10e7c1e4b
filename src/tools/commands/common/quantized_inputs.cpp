#include <algorithm>
#include <cmath>
#include <set>

#include "core/passes/quantized/match_layer.h"
#include "tools/commands/common/command_model.h"

namespace skerry {
namespace {

/// The guard computes the nodes before a range a second time, so they must be a small part of the
/// model.
constexpr int most_float_layers = 4;

/// Whether the node, or one in its subgraphs, rounds floats to a few bits.
bool quantizes(const Node& node) {
  if (passes::is_quantize(node) || node.op.name().find("DynamicQuantize") != std::string::npos)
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

/// How a value is computed from the graph's inputs.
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

/// The range of a QuantizeLinear. With a scale for each channel, it covers all their ranges.
std::optional<InputRange> range_of(const Graph& graph, const Node& node) {
  const std::optional<QuantParams> quant = passes::quant_params_of(graph, node);
  if (!quant || !is_integer(quant->dtype)) return std::nullopt;
  InputRange range{.value = node.input(0)};
  std::tie(range.low, range.high) = quant->real_range();
  for (const double scale : quant->scales) range.step = std::max(range.step, std::abs(scale));
  return range;
}

/// A function of one number is as good as constant below `low` and above `high`.
using FlatRegions = passes::Clamp;

FlatRegions flats_of(const Graph& graph, const Node& node) {
  const OpType& op = node.op;

  if (op == Op::Sigmoid) return {-4, 4};
  if (op.is_any_of({Op::Erf, Op::HardSigmoid, Op::Tanh})) return {-2, 2};
  if (op.is_any_of({Op::Gelu, Op::HardSwish})) return {.low = -2};
  if (op.is_any_of({Op::Celu, Op::Elu, Op::Exp, Op::Mish, Op::Selu, Op::Softplus, Op::Swish}))
    return {.low = -3};
  return passes::match_clamp(graph, node).value_or(FlatRegions());
}

/// The regions in which every reader of a quantized tensor is constant. Quantizers leave those out
/// of the tensor's range on purpose.
FlatRegions flats_after(const Graph& graph, const Node& quantize) {
  std::set<ValueId> copies = {quantize.output()};
  std::set<ValueId> gates;  // Sigmoids of it, which make a SiLU when they multiply it
  std::vector<FlatRegions> readers;
  for (const Node& node : graph.nodes) {
    const auto reads = [&](const std::set<ValueId>& ids) {
      return std::ranges::any_of(node.inputs, [&](ValueId id) { return ids.contains(id); });
    };
    const bool recodes = passes::is_quantize(node) || passes::is_dequantize(node);
    if (recodes && reads(gates)) gates.insert(node.output());
    if (!reads(copies) || reads_only_shape(node)) continue;
    if (passes::is_dequantize(node)) {
      copies.insert(node.output());
      continue;
    }
    if (node.op.name().ends_with("Sigmoid")) gates.insert(node.output());
    readers.push_back(node.op == Op::Mul && reads(gates) ? FlatRegions{.low = -3}
                                                         : flats_of(graph, node));
  }
  const auto is_copy = [&](ValueId id) { return copies.contains(id); };
  if (readers.empty() || std::ranges::any_of(graph.outputs, is_copy)) return {};
  return {std::ranges::min(readers, {}, &FlatRegions::low).low,
          std::ranges::max(readers, {}, &FlatRegions::high).high};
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
    if (!passes::is_quantize(node) || node.input(0) == no_value) continue;
    const Path& path = paths[node.input(0)];
    if (path.input < 0 || path.has_ended) continue;
    std::optional<InputRange> range = range_of(graph, node);
    if (!range) continue;
    range->input = path.input;
    const FlatRegions flats = flats_after(graph, node);
    // After a layer, a range that starts at 0 may stand for a Relu that the quantizer removed.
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
