// Lowers the operators that the SDP computes alone, and Softmax, which NVIDIA's runtime computes on
// the CPU.

#include <cmath>

#include <numeric>

#include "core/base/geometry/strides.h"
#include "targets/nvdla/compiler/lowering.h"

namespace skerry::nvdla::compiler {
namespace {

SdpFunction function_of(const Layer& layer, bool is_swapped) {
  if (layer.op == Op::Sub) return is_swapped ? SdpFunction::subtract_from : SdpFunction::subtract;
  return layer.op == Op::Add   ? SdpFunction::add
         : layer.op == Op::Mul ? SdpFunction::multiply
         : layer.op == Op::Max ? SdpFunction::max
         : layer.op == Op::Min ? SdpFunction::min
                               : SdpFunction::leak;
}

/// The shape of an operand, padded with leading 1s to the rank of the result.
Shape aligned(const Operand& operand, const Layer& layer) {
  Shape shape = operand.shape;
  shape.insert(shape.begin(), layer.out().rank() - operand.rank(), 1);
  return shape;
}

/// Whether the second input streams through the SDP, with the first as its operand. Usually it is
/// the other way round.
bool is_swapped(const Layer& layer) {
  const Operand& a = layer.in(0);
  const Operand& b = layer.in(1);
  if (a.is_constant() || b.is_constant()) return a.is_constant();
  if (a.size() != b.size()) return a.size() < b.size();
  return layer.op == Op::Mul && b.quant.is_quantized() && int8_params(b).zero_point() != 0;
}

void check_binary(const Layer& layer) {
  require(layer.inputs.size() == 2, "it has {} operands, and the accelerator takes 2",
          layer.inputs.size());
  const FeatureLayout cube = cube_of(layer.out().shape);
  const Operand& x = layer.in(is_swapped(layer) ? 1 : 0);
  const Operand& other = layer.in(is_swapped(layer) ? 0 : 1);
  require(!x.is_constant() && x.size() == layer.out().size(),
          "none of its inputs has the shape of its result");
  if (other.is_constant()) return;
  require(other.size() == x.size() || (other.size() == cube.channels &&
                                       cube_of(aligned(other, layer)).channels == cube.channels),
          "it broadcasts a tensor that has neither the result's shape nor one number a channel");
  require(
      layer.op != Op::Mul || (other.quant.is_quantized() && int8_params(other).zero_point() == 0),
      "it multiplies two tensors, which needs one that is quantized without a zero point");
}

/// Broadcasts a constant to the result, whose layout is `cube`. It keeps one value for each channel
/// if that is enough.
RealCube real_cube_of(const Operand& constant, const Layer& layer, const FeatureLayout& cube) {
  RealCube field = {cube, constant.reals()};
  if (field.values.size() == 1) return field;
  const Shape strides = broadcast_strides(constant.shape, layer.out().shape);
  const Index plane = cube.height * cube.width;
  Reals all, channels;
  bool is_by_channel = true;
  Shape index(strides.size());
  do {
    const Index at = std::inner_product(index.begin(), index.end(), strides.begin(), Index{});
    if (std::ssize(all) % plane == 0) channels.push_back(field.values[at]);
    all.push_back(field.values[at]);
    is_by_channel &= all.back() == channels.back();
  } while (skerry::advance(index, layer.out().shape));
  field.values = is_by_channel ? std::move(channels) : std::move(all);
  return field;
}

void lower_binary(Lowering& l, const Layer& layer) {
  const bool swaps = is_swapped(layer);
  const Operand& x = layer.in(swaps ? 1 : 0);
  const Operand& other = layer.in(swaps ? 0 : 1);
  const SdpFunction function = function_of(layer, swaps);
  const QuantParams from = int8_params(x);
  const QuantParams to = int8_params(layer.out());
  if (other.is_constant()) {
    const Feature src = l.any(x);
    return l.finish(layer, src,
                    with_constant(l.schedule, dequantizer_of(from), function,
                                  real_cube_of(other, layer, src.layout), to));
  }
  const bool is_full = other.size() == x.size();
  const Feature src = is_full ? l.any(x) : l.as(x, cube_of(layer.out().shape));
  const Feature operand = l.as(other, is_full ? src.layout : FeatureLayout{other.size(), 1, 1});
  if (function == SdpFunction::multiply)
    return l.finish(layer, src, with_factor(from, operand, int8_params(other), to));
  if (function == SdpFunction::max || function == SdpFunction::min) {
    // Requantizing keeps the order of values, so both inputs can be requantized before they are
    // compared.
    const Feature bound = l.requantized(operand, int8_params(other), to);
    return l.finish(layer, l.requantized(src, from, to), with_bound(function, bound));
  }
  const std::optional<SdpConfig> sum = with_term(l.schedule, std::array{dequantizer_of(from)},
                                                 function, operand, int8_params(other), to);
  if (!sum) fail("its scales are too far apart for the accelerator's 16-bit operands");
  l.finish(layer, src, *sum);
}

void check_unary(const Layer& layer) {
  for (std::size_t i = 1; i < layer.inputs.size(); ++i) {
    require(!layer.in(i) || layer.in(i).is_constant(), "its input '{}' is not constant",
            layer.in(i).name);
  }
  cube_of(layer.out().shape);
}

void lower_clamp(Lowering& l, const Layer& layer) {
  l.finish(layer, l.any(layer.in(0)), int8_params(layer.in(0)));
}

void lower_leaky(Lowering& l, const Layer& layer) {
  const Feature src = l.any(layer.in(0));
  const RealCube slopes = layer.op == Op::PRelu
                              ? real_cube_of(layer.in(1), layer, src.layout)
                              : RealCube{src.layout, {layer.attributes.real("alpha", 0.01F)}};
  l.finish(layer, src,
           with_constant(l.schedule, dequantizer_of(int8_params(layer.in(0))), SdpFunction::leak,
                         slopes, int8_params(layer.out())));
}

void check_normalization(const Layer& layer) {
  require(!layer.attributes.flag("training_mode"), "it is in training mode");
  require(layer.in(0).rank() >= 2, "its input has no axis of channels");
  check_unary(layer);
}

void lower_normalization(Lowering& l, const Layer& layer) {
  const LinearMap x = dequantizer_of(int8_params(layer.in(0)));
  const Reals scale = layer.in(1).reals(), bias = layer.in(2).reals();
  const Reals mean = layer.in(3).reals(), variance = layer.in(4).reals();
  const double epsilon = layer.attributes.real("epsilon", 1e-5F);
  std::vector<LinearMap> maps;
  for (std::size_t c = 0; c < scale.size(); ++c) {
    const double gain = scale[c] / std::sqrt(variance[c] + epsilon);
    maps.push_back({x.factor * gain, (x.term - mean[c]) * gain + bias[c], x.reach});
  }
  l.finish(layer, l.cube(layer.in(0)), rescale(l.schedule, maps, int8_params(layer.out())));
}

void check_softmax(const Layer& /*layer*/) {
  fail("NVIDIA's runtime would run it on the CPU too, after a wait of up to 500 ms");
}

/// `check_softmax` keeps Softmax out of new loadables, but a stored folder may hold one. Dumping
/// its layers needs the schedule that gave that loadable.
void lower_softmax(Lowering& l, const Layer& layer) {
  // A zero point shifts all inputs alike, which leaves a softmax as it is.
  const Feature src = l.as(layer.in(0), {layer.in(0).size(), 1, 1});
  const Feature dst = l.schedule.allocate(src.layout);
  l.schedule.add(
      {CpuOp{.input_scale = layer.in(0).quant.scale(), .output_scale = layer.out().quant.scale()},
       src, dst});
  l.finish(layer, dst, int8_params(layer.out()));
}

}  // namespace

LayerRules elementwise_operators() {
  LayerRules operators = {{Op::BatchNormalization, {check_normalization, lower_normalization}},
                          {Op::Clip, {check_unary, lower_clamp}},
                          {Op::LeakyRelu, {check_unary, lower_leaky}},
                          {Op::PRelu, {check_unary, lower_leaky}},
                          {Op::Relu, {check_unary, lower_clamp}},
                          {Op::Softmax, {check_softmax, lower_softmax}}};
  for (const Op op : {Op::Add, Op::Max, Op::Min, Op::Mul, Op::Sub})
    operators[op] = {check_binary, lower_binary};
  return operators;
}

}  // namespace skerry::nvdla::compiler
