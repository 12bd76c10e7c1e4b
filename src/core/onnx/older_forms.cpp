#include "core/onnx/downgrade.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "core/base/convert.h"
#include "core/onnx/opsets.h"

namespace skerry::onnx {
namespace {

std::optional<Ints> constant_ints(const Graph& graph, ValueId id) {
  if (id == no_value || graph.values[id].role != Role::constant) return std::nullopt;
  Value value = graph.values[id];
  return to_ints(value.owned_data());
}

/// The size of an axis, which may count from the end. Negative if it is not known.
Index size_along(const Type& type, Index axis) {
  if (!type.dims || axis < -type.rank() || axis >= type.rank()) return -1;
  return (*type.dims)[axis < 0 ? axis + type.rank() : axis].value_or(-1);
}

bool is_default(const Graph& graph, const Node& node, const std::string& name) {
  const Attributes& a = node.attributes;
  const DType result = graph.values[node.output()].type.dtype;
  if (name == "allowzero") {
    const std::optional<Ints> shape = constant_ints(graph, node.input(1));
    return !a.flag(name) || (shape && std::ranges::count(*shape, 0) == 0);
  }
  if (name == "num_outputs") {
    const Index size = size_along(graph.values[node.input(0)].type, a.integer("axis", 0));
    return size >= 0 && size % std::ssize(node.outputs) == 0;
  }
  if (name == "dilations") return std::ranges::all_of(a.ints(name), [](Index n) { return n == 1; });
  if (name == "reduction") return a.text(name) == "none";
  if (name == "keep_aspect_ratio_policy") return a.text(name) == "stretch";
  if (name == "mode") return node.op == Op::SpaceToDepth && a.text(name) == "DCR";
  if (name == "saturate" || name == "round_mode")
    return result != DType::undefined && !(is_float(result) && bits_of(result) <= 8);
  if (name == "output_dtype") {
    return !a.flag(name) ||
           (node.op == Op::QuantizeLinear ? node.input(2) != no_value || result == DType::u8
                                          : result == graph.values[node.input(1)].type.dtype);
  }
  if (name == "stash_type") return node.op == Op::Range && !is_half(result);
  if (name == "end") return a.integer(name) >= max_rank;
  constexpr std::array<std::string_view, 7> off_by_default = {
      "antialias", "block_size", "ceil_mode", "layout", "precision", "start", "training_mode"};
  return std::ranges::count(off_by_default, name) > 0 && !a.flag(name);
}

/// The inputs of a node, with the builder of its older form.
struct Inputs {
  Builder& builder;
  const Node& node;

  Var operator[](int i) const { return builder.var(node.input(i)); }
  const Attributes& attributes() const { return node.attributes; }
  std::optional<Ints> ints(int i) const { return constant_ints(builder.graph(), node.input(i)); }
  bool has_floats() const { return is_float((*this)[0].type().dtype); }
};

Var namesake(const OpType& op, Var a, Var b) { return call(op, {a, b}, {{keeps_name_mark, 1}}); }

/// The order of the exact form is PyTorch's, which ONNX Runtime fuses and TI's tools require.
Var gelu(const Inputs& in) {
  if (!in.has_floats()) return {};
  const Var x = in[0];
  if (in.attributes().text("approximate", "none") == "none")
    return namesake(Op::Mul, x, call(Op::Erf, {x / std::numbers::sqrt2}) + 1) * 0.5;
  const Var cubic = (x + x * x * x * 0.044715) * std::sqrt(2 / std::numbers::pi);
  return namesake(Op::Mul, x, call(Op::Tanh, {cubic}) + 1) * 0.5;
}

Var hard_swish(const Inputs& in) {
  return in[0] * call(Op::HardSigmoid, {in[0]}, {{"alpha", 1.0F / 6}, {"beta", 0.5F}});
}

Var layer_normalization(const Inputs& in) {
  const Var x = in[0];
  Index axis = in.attributes().integer("axis", -1);
  if (x.type().dtype != DType::f32 || (axis >= 0 && !x.type().dims)) return {};
  if (axis >= 0) axis -= x.rank();
  Ints axes(-axis);
  std::iota(axes.begin(), axes.end(), axis);
  const auto mean = [&](Var v) { return call(Op::ReduceMean, {v}, {{"axes", axes}}); };
  const Var deviation = x - mean(x);
  const Var variance = mean(call(Op::Pow, {deviation, scalar_like(x, 2)}));
  const Var spread = call(Op::Sqrt, {variance + in.attributes().real("epsilon", 1e-5F)});
  const Var y = namesake(Op::Div, deviation, spread) * in[1];
  return in[2] ? y + in[2] : y;
}

/// Before opset 18 the axes are an attribute, where none means all. Before 20 there is no bool.
Var reduction(const Inputs& in) {
  const std::optional<Ints> axes = in[1] ? in.ints(1) : Ints();
  Attributes a = in.attributes();
  const bool is_fixed = axes && !(axes->empty() && a.flag("noop_with_empty_axes"));
  const bool is_bool = in[0].type().dtype == DType::boolean;
  if (!is_fixed && !is_bool) return {};
  Vars inputs = {is_bool ? cast(in[0], DType::i32) : in[0]};
  if (is_fixed) {
    a.erase("noop_with_empty_axes");
    if (!axes->empty()) a.set({"axes", *axes});
  } else {
    inputs.push_back(in[1]);
  }
  const Var y = call(in.node.op, inputs, a);
  return is_bool ? call(Op::Greater, {y, in.builder.scalar(0, DType::i32)}) : y;
}

Var shape(const Inputs& in) {
  const Attributes& a = in.attributes();
  const Var all = call(Op::Shape, {in[0]});
  return call(Op::Slice, {all, in.builder.ints({a.integer("start", 0)}),
                          in.builder.ints({a.integer("end", max_rank)})});
}

/// Padding that wraps around joins the far ends of each axis to the tensor.
Var pad(const Inputs& in) {
  const std::optional<Ints> pads = in.ints(1);
  if (in.attributes().text("mode", "") != "wrap" || !pads || in[3]) return {};
  const auto rank = std::ssize(*pads) / 2;
  for (Index i = 0; i < 2 * rank; ++i) {
    const Index width = (*pads)[i];
    if (width != 0 && (width < 0 || width > size_along(in[0].type(), i % rank))) return {};
  }
  Var y = in[0];
  for (Index axis = 0; axis < rank; ++axis) {
    const Index size = size_along(in[0].type(), axis);
    Vars parts;
    if ((*pads)[axis] > 0) parts.push_back(slice(y, axis, size - (*pads)[axis], size));
    parts.push_back(y);
    if ((*pads)[rank + axis] > 0) parts.push_back(slice(y, axis, 0, (*pads)[rank + axis]));
    if (parts.size() > 1) y = concat(parts, axis);
  }
  return y == in[0] ? call(Op::Identity, {y}) : y;
}

/// Padding at the end takes the place of `ceil_mode`, unless it would count toward an average.
Var pool(const Inputs& in) {
  const std::vector<LastWindow> windows = last_windows(in.builder.graph(), in.node);
  if (std::ranges::none_of(windows, &LastWindow::is_dropped)) return {};
  Attributes a = in.attributes();
  Ints pads = a.ints("pads");
  pads.resize(2 * windows.size());
  for (std::size_t i = 0; i < windows.size(); ++i) {
    if (windows[i].is_dropped || windows[i].overhang == 0) continue;
    if (a.flag("count_include_pad")) return {};
    pads[windows.size() + i] += windows[i].overhang;
  }
  a.erase("ceil_mode");
  a.set({"pads", pads});
  return call(in.node.op, {in[0]}, a);
}

Var grid_sample(const Inputs& in) {
  if (in[0].type().rank() != 4) return {};
  Attributes a = in.attributes();
  const std::string mode = a.text("mode", "linear");
  a.set({"mode", mode == "nearest" ? mode : "bi" + mode});
  return call(Op::GridSample, {in[0], in[1]}, a);
}

/// The coordinates of all points, each followed by a 1, times the matrices.
Var affine_grid(const Inputs& in) {
  const std::optional<Ints> size = in.ints(1);
  if (!size || !in.has_floats()) return {};
  const Shape sides(size->begin() + 2, size->end());
  const bool aligned = in.attributes().flag("align_corners");
  const Index count = element_count(sides);
  std::vector<double> points;
  for (Index point = 0; point < count; ++point) {
    Index rest = point;
    for (auto side = sides.rbegin(); side != sides.rend(); rest /= *side++) {
      points.push_back(static_cast<double>(2 * (rest % *side) + 1 - *side) /
                       static_cast<double>(aligned && *side > 1 ? *side - 1 : *side));
    }
    points.push_back(1);
  }
  const Tensor all = Tensor::of({count, std::ssize(sides) + 1}, points);
  const Var matrices = transpose(in[0], {0, 2, 1});
  const Var grid = call(Op::MatMul, {in.builder.constant(converted(all, in[0].dtype())), matrices});
  Ints shape = {size->front()};
  shape.insert(shape.end(), sides.begin(), sides.end());
  shape.push_back(std::ssize(sides));
  return reshape(grid, shape);
}

Var dft(const Inputs& in) {
  const std::optional<Ints> axis = in[2] ? in.ints(2) : Ints{-2};
  if (!axis || axis->size() != 1 || (axis->front() < 0 && !in[0].type().dims)) return {};
  Attributes a = in.attributes();
  a.set({"axis", axis->front() < 0 ? axis->front() + in[0].rank() : axis->front()});
  return call(Op::DFT, in[1] ? Vars{in[0], in[1]} : Vars{in[0]}, a);
}

Var roi_align(const Inputs& in) {
  constexpr std::string_view mode = "coordinate_transformation_mode";
  Node old = {.op = Op::RoiAlign, .opset = 10, .inputs = in.node.inputs};
  old.attributes = in.attributes();
  if (old.attributes.text(mode, "half_pixel") != "output_half_pixel") return {};
  old.attributes.erase(mode);
  return in.builder.add(std::move(old), 1)[0];
}

Var is_inf(const Inputs& in) { return call(Op::IsInf, {cast(in[0], DType::f32)}, in.attributes()); }

/// Before opset 21, only the zero point tells the type of the result.
Var quantize(const Inputs& in) {
  if (in[2] || !in.attributes().has("output_dtype") || !in[1].type().concrete()) return {};
  Attributes a = in.attributes();
  const DType dtype = dtype_from_onnx(a.integer("output_dtype"));
  a.erase("output_dtype");
  const Var zeros = in.builder.constant(Tensor::zeros(dtype, to_shape(in[1].dims())));
  return call(Op::QuantizeLinear, {in[0], in[1], zeros}, a);
}

}  // namespace

void drop_default_attributes(const Graph& graph, Node& node) {
  for (const Attribute& attribute : Attributes(node.attributes)) {
    if (is_default(graph, node, attribute.name)) node.attributes.erase(attribute.name);
  }
}

Var older_form(Builder& builder, const Node& node) {
  if (node.outputs.size() != 1) return {};
  const Inputs in{builder, node};
  if (newest_form_since(node.op) == 18) return reduction(in);
  if (node.op.is_any_of({Op::AveragePool, Op::LpPool, Op::MaxPool})) return pool(in);
  switch (node.op.kind()) {
    case Op::AffineGrid: return affine_grid(in);
    case Op::DFT: return dft(in);
    case Op::Gelu: return gelu(in);
    case Op::GridSample: return grid_sample(in);
    case Op::HardSwish: return hard_swish(in);
    case Op::IsInf: return is_inf(in);
    case Op::LayerNormalization: return layer_normalization(in);
    case Op::Pad: return pad(in);
    case Op::QuantizeLinear: return quantize(in);
    case Op::RoiAlign: return roi_align(in);
    case Op::Shape: return shape(in);
    default: return {};
  }
}

}  // namespace skerry::onnx
