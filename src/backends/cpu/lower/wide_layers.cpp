// Layers of 16-bit activations and 8-bit weights, as products of int16 at twice the rate of floats.
//
// The trap is overflow: 516 such products can already fill int32. So each filter's own weights must
// prove that no input makes its sum overflow. Where they do not, the sum is cut into ranges of
// input channels that each pass that proof, and those are added as floats. With weights of 16 bits
// a range would hold only a few channels, so those layers stay in floats.

#include "backends/cpu/lower/rules.h"
#include "core/passes/quantized/rules.h"

namespace skerry::cpu {
namespace {

/// Has a Dequantize of a Quantize to 16 bits read int16, and not a Cast to floats. An unsigned
/// number is 32768 more than a signed one, and so is its zero point.
Vars dequantize_shorts(Rewriter& r, const Node& node) {
  const Var x = passes::input_behind(r, r.in(node, 0), Op::Cast);
  const Node* source = r.producer(x);
  const auto* quantize = ops::as<ops::Quantize>(source);
  if (quantize == nullptr || bits_of(quantize->to) != 16 || !passes::is_f32(r.in(node, 0)) ||
      !passes::integer_params(r, *source, quantize->to) || !passes::scalar_for(r.in(node, 2), x)) {
    return {};
  }
  if (quantize->to == DType::i16) return rebuild(r, node, {x, r.in(node, 1), r.in(node, 2)}, {});
  const Var shorts = r.shared(format("Signed {}", x.id), [&] {
    return passes::rebuild_as(ops::Quantize{DType::i16}, r, *source,
                              {r.in(*source, 0), r.in(*source, 1), r.in(*source, 2) - 32768}, {});
  });
  return rebuild(r, node, {shorts, r.in(node, 1), r.in(node, 2) - 32768}, {});
}

/// Whether each sum over `step` input channels fits int32, for any int16 less `zero`.
bool sums_fit(const ops::IntegerConv& layer, const Tensor& weights, int zero, Index step) {
  const ops::Filter& filter = layer.geometry.filter;
  const IntegerWeights stored = integer_weights(layer, weights);
  const Index taps = element_count(filter.kernel);
  const Index above = 32767 - zero;
  const Index below = 32768 + zero;
  std::vector<std::int16_t> row(filter.in_channels * taps);
  for (Index f = 0; f < filter.out_channels; ++f) {
    read_filter(stored, f, row);
    for (Index first = 0; first < std::ssize(row); first += step * taps) {
      Index positive = 0;
      Index negative = 0;
      for (Index k = first; k < std::min(first + step * taps, std::ssize(row)); ++k) {
        positive += std::max<int>(row[k], 0);
        negative -= std::min<int>(row[k], 0);
      }
      if (!std::in_range<std::int32_t>(
              std::max(positive * above + negative * below, positive * below + negative * above))) {
        return false;
      }
    }
  }
  return true;
}

/// Floats have a kernel for groups, and Winograd's method. On a small image, that is bound by its
/// larger weights. `x` is the input, in ONNX's layout.
bool is_faster_in_floats(const ops::ConvGeometry& geometry, Var x) {
  constexpr Index small_image = 100;
  const bool is_strided =
      std::ranges::any_of(geometry.window.strides, [](Index s) { return s > 1; });
  if (geometry.filter.groups > 1) return true;
  if (geometry.filter.kernel != Ints{3, 3} || is_strided) return false;
  return x.type().rank() != 4 || (x.dims()[2] * x.dims()[3]).value_or(max_elements) > small_image;
}

/// 0 if it would take too many.
Index parts_for_shorts(const ops::IntegerConv& layer, const Tensor& weights, int zero) {
  constexpr Index least_part = 256;
  const ops::Filter& filter = layer.geometry.filter;
  const Index depth = filter.in_channels * element_count(filter.kernel);
  for (Index parts = 1; parts <= std::clamp<Index>(depth / least_part, 1, 16); ++parts) {
    if (sums_fit(layer, weights, zero, passes::part_size(filter.in_channels, parts))) return parts;
  }
  return 0;
}

}  // namespace

Vars CpuBackend::lower_quantized(Rewriter& r, const Node& node) const {
  if (ops::as<ops::Dequantize>(node) != nullptr) return dequantize_shorts(r, node);
  const Node* source = r.producer(r.in(node, 0));
  if (!kernels.integers->has_fast_pairs || ops::as<ops::Dequantize>(source) == nullptr) return {};
  const std::optional<QuantParams> quant = passes::integer_params(r, *source, DType::i16);
  if (!quant) return {};
  return passes::lower_layer_of(r, node, {source->input(0), *quant},
                                [&](const ops::IntegerConv& layer, const Tensor& weights) {
                                  return is_faster_in_floats(layer.geometry, r.in(node, 0))
                                             ? 0
                                             : parts_for_shorts(layer, weights,
                                                                quant->zero_point());
                                });
}

}  // namespace skerry::cpu
