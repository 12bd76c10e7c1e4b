#include "backends/cpu/lower/rules.h"

namespace skerry::cpu {

Vars pack_integers(Rewriter& r, const Node& node) {
  const auto* conv = ops::as<ops::IntegerConv>(node);
  if (conv == nullptr) return {};
  const ops::ConvGeometry& geometry = conv->geometry;
  // The methods that depend on the output's size keep the size of the image.
  const ConvShape shape = geometry.axes() > 0 ? expected_shape(geometry, r.in(node, 0).dims())
                                              : geometry.filter.shape();
  Vars inputs = r.inputs_of(node);
  Var& weights = inputs[ops::IntegerConv::weights];
  // Not through `constant`, which would copy them out of the model's file.
  const Tensor& stored = r.graph().values[weights.id].data;
  PackedIntegers packing =
      pack_weights(kernels_of(r), as_cpu(r.options().host).pool, shape,
                   {reinterpret_cast<const Byte*>(stored.bytes()), stored.dtype() == DType::i8,
                    conv->weight_zero_points, geometry.filter.channels_first});
  weights = r.constant(std::exchange(packing.words, {}));
  return {ops::emit(PackedIntegerConv{*conv, std::move(packing)}, inputs, node.label)};
}

}  // namespace skerry::cpu
