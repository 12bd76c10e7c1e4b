#include "backends/gpu/lower/signed_integer_conv.h"

#include "backends/gpu/lower/rules.h"
#include "core/passes/match.h"

namespace skerry::gpu {

Vars pack_integer_weights(passes::Rewriter& r, const Node& node) {
  const auto* conv = ops::as<ops::IntegerConv>(node);
  if (conv == nullptr) return {};
  SignedIntegerConv layer = {*conv};
  Vars inputs = r.inputs_of(node);
  Var& weights = inputs[ops::IntegerConv::weights];
  const Tensor& stored = *weights.constant();
  const int offset = stored.dtype() == DType::u8 ? 128 : 0;

  const ops::Filter& filter = conv->geometry.filter;
  const Index filters = filter.groups * filter.out_channels;
  const Index channels = filter.in_channels;
  const Index taps = element_count(filter.kernel);
  // A dense layer has [filters, taps, channels], and a depthwise one [taps, filters].
  const Index tap_bytes = round_up(layer.is_depthwise() ? filters : channels, 4);
  const Index filter_bytes = layer.is_depthwise() ? 1 : round_up(taps * tap_bytes, 16);
  const Index words = (layer.is_depthwise() ? taps * tap_bytes : filters * filter_bytes) / 4;
  Tensor packed = Tensor::zeros(DType::i32, {words + 2 * filters});
  const std::span<std::int32_t> terms = packed.values<std::int32_t>().subspan(words);
  for (Index f = 0; f < filters; ++f) {
    const Index zero = conv->weight_zero_points[f] - offset;
    Index sum = 0;
    for (Index c = 0; c < channels; ++c) {
      const std::byte* from =
          stored.bytes() + (filter.channels_first ? c * filters + f : (f * channels + c) * taps);
      for (Index tap = 0; tap < taps; ++tap) {
        const std::byte weight = from[tap] ^ static_cast<std::byte>(offset);
        packed.bytes()[f * filter_bytes + tap * tap_bytes + c] = weight;
        sum += static_cast<std::int8_t>(weight) - zero;
      }
    }
    terms[f] = static_cast<std::int32_t>(sum);
    terms[filters + f] = static_cast<std::int32_t>(zero);
    layer.has_zero_points |= zero != 0;
  }
  weights = r.constant(std::move(packed));
  return {passes::rebuild_as(std::move(layer), r, node, inputs, node.label)};
}

}  // namespace skerry::gpu
