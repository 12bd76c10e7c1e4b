// Lowers elementwise operators: as lookup tables or integer arithmetic on bytes, as a mere change
// of scale, or as a function in float.

#include <algorithm>
#include <cmath>

#include "core/ops/math/elementwise.h"
#include "core/ops/registry.h"
#include "targets/cortex_m/compiler/lower/lowering.h"
#include "targets/cortex_m/kernels/tensor/map.h"

namespace skerry::cortex_m {
namespace {

/// Describes a tensor as an image with windows of one pixel, so that its step can be cut into
/// bands.
ImageGeometry pixels_of(const Shape& shape) {
  const Index channels = shape.empty() ? 1 : shape.back();
  const Index pixels = element_count(shape) / channels;
  const Index lines = shape.size() > 2 ? shape[0] * shape[1] : pixels;
  return {{.size = lines, .out = lines},
          {.size = pixels / lines, .out = pixels / lines},
          channels,
          channels};
}

/// The node's table, converted so that it maps the device's signed bytes to signed bytes.
std::vector<std::int8_t> stored_table(Lowering& l, const Node& lookup) {
  const Tensor& table = ops::as<ops::Lookup>(lookup)->table;
  const int in_flip = l.dtype(lookup.input(0)) == DType::u8 ? 128 : 0;
  const std::byte out_flip{static_cast<unsigned char>(table.dtype() == DType::u8 ? 128 : 0)};
  std::vector<std::int8_t> entries(256);
  for (int i = 0; i < 256; ++i)
    entries[i] = std::to_integer<std::int8_t>(table.bytes()[i ^ in_flip] ^ out_flip);
  return entries;
}

void lower_lookup(Lowering& l, const Node& node) {
  const ValueId y = node.output();
  if (!keeps_bytes(l, node)) {
    const BufferView x = l.dense(node.input(0));
    return look_up(l, stored_table(l, node), x, l.place({y}));
  }
  BufferView x = l.view(node.input(0));
  x.quant = storage_of(l.dtype(y));
  l.define(y, x);
}

/// Whether broadcasting `part` to `whole` only repeats it end to end.
bool repeats_in(Shape part, const Shape& whole) {
  part.erase(part.begin(), std::ranges::find_if(part, [](Index size) { return size != 1; }));
  return !part.empty() && std::equal(part.rbegin(), part.rend(), whole.rbegin());
}

/// Adds or multiplies two quantized tensors in integers. Returns false if the shapes or the scales
/// do not suit that kernel.
bool combine_bytes(Lowering& l, const Node& node, Combination how) {
  const Shape shape = l.shape(node.output());
  ValueId a = node.input(0);
  ValueId b = node.input(1);
  if (element_count(l.shape(a)) < element_count(shape)) {
    std::swap(a, b);
    how = ops::swapped(how);
  }
  const bool is_full = element_count(l.shape(b)) == element_count(shape);
  const double b_scale = how.multiplies ? 0 : how.b_scale;
  const double most = (std::abs(how.a_scale) + std::abs(b_scale)) * (how.multiplies ? 65536 : 256);
  const int shift = 30 - std::ilogb(most + 256);
  if (element_count(l.shape(a)) < element_count(shape) || shift < 14 ||
      !(is_full || repeats_in(l.shape(b), shape))) {
    return false;
  }
  const Index a_zero = how.a_zero - 128;
  const Index b_zero = how.b_zero - 128;
  const Index a_factor = std::llround(std::ldexp(how.a_scale, shift));
  const Index b_factor = std::llround(std::ldexp(b_scale, shift));
  const Index offset = (2 * (how.range.zero - 128) + 1) * (Index{1} << (shift - 1)) -
                       (how.multiplies ? 0 : a_zero * a_factor + b_zero * b_factor);
  const std::vector<BufferRef> in = {
      l.dense(a).operand("a", Access::stream),
      l.dense(b).operand("b", is_full ? Access::stream : Access::any)};
  Step& step = l.add_step("combine", l.place({node.output()}).operand("out"), in);
  // Bands must hold whole repeats of `b`.
  const Index columns = in[1].end - in[1].begin;
  step.image = pixels_of(
      is_full || columns == shape.back() ? shape : Shape{element_count(shape) / columns, columns});
  step.arguments = {argument("multiplies", {how.multiplies ? 1 : 0}),
                    argument("a_zero", {a_zero}),
                    argument("b_zero", {b_zero}),
                    argument("a_factor", {a_factor}),
                    argument("b_factor", {b_factor}),
                    argument("offset", {offset}),
                    argument("shift", {shift}),
                    argument("low", {how.range.low - 128}),
                    argument("high", {how.range.high - 128})};
  return true;
}

void lower_combination(Lowering& l, const Node& node, const Combination& how) {
  if (combine_bytes(l, node, how)) return;
  BufferView a = l.shaped(node.input(0));
  BufferView b = l.shaped(node.input(1));
  a.quant = {DType::i8, {how.a_scale}, {how.a_zero - 128}};
  b.quant = {DType::i8, {how.multiplies ? 1 : how.b_scale}, {how.b_zero - 128}};
  const StoredResult result = result_in(how.range, node.output());
  l.map(how.multiplies ? SK_MULTIPLY : SK_ADD, {a, b}, l.place(result), result);
}

/// The parameters of a Quantize or Dequantize node for integers that the device holds as `stored`,
/// if the node has one scale and zero point.
std::optional<QuantParams> stored_params(Lowering& l, const Node& node, const QuantParams& stored) {
  const std::optional<QuantParams> quant = passes::quant_params_of(l.graph, node);
  if (!quant || !quant->is_per_tensor() || !std::isfinite(quant->scale()) ||
      std::abs(quant->zero_points[0]) > 65536) {
    return std::nullopt;
  }
  return QuantParams{stored.dtype, quant->scales, {quant->zero_point() + stored.zero_point()}};
}

/// Handles the nodes that change only how a buffer is read: a dequantization, a quantization to the
/// scale that it already has, and a cast that keeps the value. Returns false for others.
bool reinterpret(Lowering& l, const Node& node) {
  if (node.op != Op::Cast && !passes::is_quantize(node) && !passes::is_dequantize(node))
    return false;
  BufferView x = l.view(node.input(0));
  const DType from = l.dtype(node.input(0));
  const DType to = l.dtype(node.output());
  if (node.op == Op::Cast) {
    if (!(is_float(to) && bits_of(to) >= 16) &&
        (is_float(from) || storage_of(from) != storage_of(to) || to == DType::boolean)) {
      return false;
    }
  } else if (storage_after(l, node) == x.quant) {
    x.quant = storage_of(to);
  } else {
    const auto quant = passes::is_dequantize(node) ? stored_params(l, node, x.quant) : std::nullopt;
    if (!quant || x.quant.dtype == DType::f32 || x.quant.scale() != 1) return false;
    x.quant = *quant;
  }
  l.define(node.output(), x);
  return true;
}

/// A function of the `map` kernel, with the constant operands that follow the node's own inputs.
struct MapFunction {
  int code;
  Floats numbers;
  bool swaps = false;
};

MapFunction function_for(const Activation& f) {
  using enum Activation::Kind;
  switch (f.kind) {
    case clamp: return {SK_CLIP, {f.alpha, f.beta}};
    case leaky_relu: return {SK_PRELU, {f.alpha}};
    case hard_sigmoid: return {SK_HARD_SIGMOID, {f.alpha, f.beta}};
    case hard_swish: return {SK_HARD_SWISH, {f.alpha, f.beta}};
    case sigmoid: return {SK_SIGMOID};
    case silu: return {SK_SILU, {f.alpha}};
    case tanh: return {SK_TANH};
    case gelu: return {SK_GELU};
    case gelu_tanh: return {SK_GELU_TANH};
    case erf: return {SK_ERF};
    case exp: return {SK_EXP};
    case sqrt: return {SK_SQRT};
    case none: break;
  }
  return {SK_IDENTITY};
}

std::optional<MapFunction> function_named(const OpType& op) {
  static const std::map<OpType, MapFunction> functions = {
      {Op::Abs, {SK_ABS}},
      {Op::Add, {SK_ADD}},
      {Op::And, {SK_SMALLER}},
      {Op::Ceil, {SK_CEIL}},
      {Op::Clip, {SK_CLIP}},
      {Op::Div, {SK_DIVIDE}},
      {Op::Equal, {SK_EQUAL}},
      {Op::Expm1, {SK_EXPM1}},
      {Op::Floor, {SK_FLOOR}},
      {Op::Greater, {SK_LESS, {}, true}},
      {Op::GreaterOrEqual, {SK_LESS_OR_EQUAL, {}, true}},
      {Op::Less, {SK_LESS}},
      {Op::LessOrEqual, {SK_LESS_OR_EQUAL}},
      {Op::Log, {SK_LOG}},
      {Op::Log1p, {SK_LOG1P}},
      {Op::Max, {SK_LARGER}},
      {Op::Min, {SK_SMALLER}},
      {Op::Mul, {SK_MULTIPLY}},
      {Op::Neg, {SK_NEGATE}},
      {Op::Or, {SK_LARGER}},
      {Op::PRelu, {SK_PRELU}},
      {Op::Pow, {SK_POWER}},
      {Op::Round, {SK_ROUND}},
      {Op::Sign, {SK_SIGN}},
      {Op::Sub, {SK_SUBTRACT}},
      {Op::Where, {SK_WHERE}},
      {Op::Xor, {SK_UNEQUAL}},
  };
  const auto found = functions.find(op);
  return found == functions.end() ? std::nullopt : std::optional(found->second);
}

/// Refuses integer arithmetic that the float kernel would get wrong. Floats hold integers exactly
/// only up to 2^24, and they saturate where integers wrap.
void require_exact(Lowering& l, const Node& node, int code) {
  if (code == SK_QUANTIZE || code == SK_DEQUANTIZE || node.op == Op::Cast) return;
  const bool picks = code == SK_CLIP || code == SK_LARGER || code == SK_SMALLER || code >= SK_EQUAL;
  const auto is_small = [&](ValueId id) { return std::abs(l.scalar(id).value_or(1e9F)) < 0x1p24F; };
  const DType dtype = l.dtype(node.input(code == SK_WHERE ? 1 : 0));
  const bool compares_with_small =
      l.dtype(node.output()) == DType::boolean && std::ranges::any_of(node.inputs, is_small);
  require(!is_integer(dtype) || (picks && bits_of(dtype) <= 16) || compares_with_small,
          "the target has no arithmetic on {}", dtype);
}

bool lower_function(Lowering& l, const Node& node) {
  const auto op = ops::make_operator(node);
  const auto* activator = dynamic_cast<const ops::Activator*>(op.get());
  const auto activation =
      activator != nullptr ? activator->activation({node, l.facts}) : std::nullopt;
  std::optional<MapFunction> function =
      activation ? function_for(*activation) : function_named(node.op);
  if (passes::is_quantize(node)) function = MapFunction{SK_QUANTIZE};
  if (passes::is_dequantize(node)) function = MapFunction{SK_DEQUANTIZE};
  if (node.op == Op::Cast) {
    const DType from = l.dtype(node.input(0));
    const DType to = l.dtype(node.output());
    const bool widens =
        from == DType::boolean ||
        (is_integer(from) && bits_of(to) > bits_of(from) && storage_of(to).zero_point() == 0);
    require(widens || to == DType::boolean, "the target does not cast {} to {}", from, to);
    function = widens ? MapFunction{SK_IDENTITY} : MapFunction{SK_UNEQUAL, {0}};
  }
  if (!function) return false;
  require_exact(l, node, function->code);

  // Every kernel can store its result quantized per tensor, so such a Quantize is an identity.
  const std::optional<QuantParams> quant = storage_after(l, node);
  std::vector<BufferView> operands;
  const std::size_t count = activation || quant ? 1 : node.op == Op::Clip ? 3 : node.inputs.size();
  operands.reserve(count + function->numbers.size());
  for (std::size_t i = 0; i < count; ++i) {
    // Only a bound of Clip can be left out.
    operands.push_back(node.input(i) != no_value
                           ? l.shaped(node.input(i))
                           : l.import(Tensor::of({}, Floats{i == 1 ? -INFINITY : INFINITY})));
  }
  for (const float x : function->numbers) operands.push_back(l.import(Tensor::of({}, Floats{x})));
  if (function->swaps) std::swap(operands[0], operands[1]);
  const StoredResult result =
      quant ? StoredResult{node.output(), *quant} : l.result_of(node.output());
  l.map(quant ? SK_IDENTITY : function->code, operands, l.place(result), result);
  return true;
}

}  // namespace

std::optional<QuantParams> storage_after(Lowering& l, const Node& quantize) {
  if (!passes::is_quantize(quantize)) return std::nullopt;
  return stored_params(l, quantize, storage_of(l.dtype(quantize.output())));
}

bool keeps_bytes(Lowering& l, const Node& lookup) {
  const std::vector<std::int8_t> table = stored_table(l, lookup);
  for (int i = 0; i < 256; ++i) {
    if (static_cast<std::uint8_t>(table[i]) != i) return false;
  }
  return true;
}

void look_up(Lowering& l, const std::vector<std::int8_t>& table, const BufferView& x,
             const BufferView& y) {
  const BufferRef entries = l.schedule.add_constant("table", Tensor::of({256}, table));
  l.add_step("table", y.operand("out"), {x.operand("in", Access::stream), entries}).image =
      pixels_of(y.shape);
}

StoredResult result_in(ByteRange range, ValueId id) {
  return {
      id,
      {DType::i8, {1}, {range.zero - 128}},
      {static_cast<float>(range.low - range.zero), static_cast<float>(range.high - range.zero)}};
}

bool lower_elementwise(Lowering& l, const Node& node) {
  if (ops::as<ops::Lookup>(node) != nullptr) {
    lower_lookup(l, node);
  } else if (const auto* combine = ops::as<ops::Combine>(node)) {
    lower_combination(l, node, combine->how);
  } else if (!reinterpret(l, node)) {
    return lower_function(l, node);
  }
  return true;
}

}  // namespace skerry::cortex_m
