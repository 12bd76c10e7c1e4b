// Lowers Conv, Gemm and MatMul. A dense layer runs as a convolution whose kernel covers its whole
// input.

#include "core/base/convert.h"
#include "targets/nvdla/compiler/lowering.h"

namespace skerry::nvdla::compiler {
namespace {

/// The axis of the weights that counts the kernels.
int kernel_axis(const Layer& layer) {
  return passes::output_channel_axis(layer.op, layer.attributes);
}

/// The weights, kernel by kernel, with their zero point subtracted.
std::vector<std::int8_t> weights_of(const Layer& layer) {
  const Operand& w = layer.in(1);
  const Index kernels = w.shape[kernel_axis(layer)];
  const Index size = w.size();
  const Index each = size / kernels;
  const bool is_transposed = kernel_axis(layer) == 1;
  const Tensor wide = converted(w.data, DType::i16);
  const std::span numbers = wide.values<std::int16_t>();
  std::vector<std::int8_t> weights(size);
  for (Index i = 0; i < size; ++i) {
    const int number =
        numbers[is_transposed ? i % each * kernels + i / each : i] - w.quant.zero_point();
    weights[i] = static_cast<std::int8_t>(number);
    require(weights[i] == number, "its weights have a zero point, and without it need 9 bits");
  }
  return weights;
}

void check_weights(const Layer& layer) {
  const Operand& w = layer.in(1);
  require(w.is_constant(), "its weights are not constant");
  layer.require_constants("bias is");
  require(layer.op == Op::Conv || w.rank() == 2, "its weights are not one matrix");
  const Index kernels = w.shape[kernel_axis(layer)];
  require(kernels <= max_dimension, "it has {} outputs, and at most {} are possible", kernels,
          max_dimension);
  require(!layer.in(2) || layer.in(2).size() == 1 || layer.in(2).size() == kernels,
          "its bias is not one number for each output");
  if (!layer.out().quant.is_quantized()) return;
  require(w.quant.is_quantized() && bits_of(w.quant.dtype) <= 8,
          "its weights are {}, and the accelerator has only 8-bit integers", w.quant.dtype);
  require(w.quant.scales.size() == 1 || w.quant.axis == kernel_axis(layer),
          "its weights have scales along another axis than that of its outputs");
  if (w.quant.zero_point() != (w.quant.dtype == DType::u8 ? 128 : 0)) weights_of(layer);
}

void check_conv(const Layer& layer) {
  check_weights(layer);
  const PlaneWindow window = engine_window(layer);
  cube_of(layer.in(0).shape);
  cube_of(layer.out().shape);
  for (const WindowAxis& axis : {window.y, window.x}) {
    require(axis.kernel <= max_kernel, "its kernel is {} long, and at most {} is possible",
            axis.kernel, max_kernel);
    require(axis.dilation <= max_dilation, "its dilation is {}, and at most {} is possible",
            axis.dilation, max_dilation);
    const Index after = cut(axis, 1)[0].after;
    require(std::max(axis.pad_begin, after) < reach(axis),
            "its padding is as wide as its kernel, so that a window holds nothing else");
    require(axis.pad_begin <= max_pad_before && after <= max_pad_after,
            "its padding is over {} before or {} after an axis", max_pad_before, max_pad_after);
  }
  const Shape& w = layer.in(1).shape;
  tile(window, {std::min(w[0], atom), w[1], window.y.kernel, window.x.kernel});
}

void check_dense(const Layer& layer) {
  check_weights(layer);
  const Shape& w = layer.in(1).shape;
  const Index kernels = w[kernel_axis(layer)];
  const Index rows = layer.out().size() / kernels;
  require(rows == 1, "it multiplies {} rows, and the accelerator takes 1", rows);
  tile({}, {std::min(kernels, atom), w[1 - kernel_axis(layer)], 1, 1});
}

/// The input of a dense layer, with a plane that one kernel can cover.
Feature dense_input(Lowering& l, const Operand& x) {
  const Feature src = l.flat(x);
  if (std::max(src.layout.height, src.layout.width) <= max_kernel) return src;
  // Only a reshape can give a plane that no fold fits. `as` then rejects that reshape.
  return l.as(x, folded_for_kernel(src.layout).value_or(FeatureLayout{x.size(), 1, 1}));
}

Convolution convolution_of(Lowering& l, const Layer& layer) {
  Convolution convolution;
  if (layer.op == Op::Conv) {
    convolution.src = l.cube(layer.in(0));
    convolution.window = engine_window(layer);
  } else {
    convolution.src = dense_input(l, layer.in(0));
    const FeatureLayout& cube = convolution.src.layout;
    convolution.window = {{.size = cube.height, .kernel = cube.height},
                          {.size = cube.width, .kernel = cube.width}};
  }
  convolution.pad_value = int8_params(layer.in(0)).zero_point();
  const Index groups = layer.attributes.integer("group", 1);
  const Index kernels = layer.in(1).shape[kernel_axis(layer)];
  GroupedWeights& filter = convolution.filter;
  filter.depth = convolution.src.layout.channels / groups;
  for (Index k = 0; k < kernels; ++k)
    filter.first_channels.push_back(k / (kernels / groups) * filter.depth);
  filter.weights = weights_of(layer);
  return convolution;
}

/// Maps each kernel's integer sum to its real value. The hardware has no zero points, so the
/// input's is folded into the bias.
std::vector<LinearMap> sum_maps_of(const Layer& layer, const GroupedWeights& filter) {
  const QuantParams x = int8_params(layer.in(0));
  const Reals bias = layer.in(2) ? layer.in(2).reals() : Reals{0};
  const double alpha = layer.attributes.real("alpha", 1);
  const double beta = layer.attributes.real("beta", 1);
  const Index each = std::ssize(filter.weights) / filter.kernels();
  std::vector<LinearMap> maps;
  for (Index k = 0; k < filter.kernels(); ++k) {
    Index sum = 0, magnitude = 0;
    for (const std::int8_t weight : std::span(filter.weights).subspan(k * each, each)) {
      sum += weight;
      magnitude += std::abs(weight);
    }
    const double factor = alpha * x.scale() * layer.in(1).quant.scale(k);
    maps.push_back(
        {factor,
         beta * bias[bias.size() == 1 ? 0 : k] - factor * static_cast<double>(x.zero_point() * sum),
         128 * static_cast<double>(magnitude)});
  }
  return maps;
}

void lower_product(Lowering& l, const Layer& layer) {
  const Convolution convolution = convolution_of(l, layer);
  l.finish(layer, convolution,
           rescale(l.schedule, sum_maps_of(layer, convolution.filter), int8_params(layer.out())));
}

}  // namespace

bool lower_with_residual(Lowering& lowering, const Layer& product, const Layer& sum) {
  const Operand& residual = sum.in(sum.in(0).id == product.out().id ? 1 : 0);
  const Convolution convolution = convolution_of(lowering, product);
  const std::optional<SdpConfig> sdp = with_term(
      lowering.schedule, sum_maps_of(product, convolution.filter), SdpFunction::add,
      lowering.as(residual, convolution.result()), int8_params(residual), int8_params(sum.out()));
  if (sdp) lowering.finish(sum, convolution, *sdp);
  return sdp.has_value();
}

LayerRules product_operators() {
  return {{Op::Conv, {check_conv, lower_product}},
          {Op::Gemm, {check_dense, lower_product}},
          {Op::MatMul, {check_dense, lower_product}}};
}

}  // namespace skerry::nvdla::compiler
