#include "core/passes/lower/channels_last.h"

#include <numeric>

#include "core/passes/match.h"

namespace skerry::passes {

Ints to_channels_last(int rank) {
  Ints perm(rank);
  std::iota(perm.begin() + 1, perm.end(), 2);
  perm.back() = 1;
  return perm;
}

Var call_channels_last(Rewriter& r, const OpType& op, int rank, Vars inputs,
                       Attributes attributes) {
  const Ints perm = to_channels_last(rank);
  inputs[0] = r.shared(Op::Transpose, inputs[0], {{"perm", perm}});
  return transpose(call(op, inputs, std::move(attributes)), inverse(perm));
}

ConvShape expected_shape(const ops::Filter& filter, const Attributes& attributes, const Dims& y) {
  // A method is chosen once, since the weights are packed for it. Where an image's size is left
  // open, it is chosen for a map of this side, which is typical of the layers where it matters.
  constexpr Index assumed_side = 28;
  const ops::WindowAttributes window(attributes);
  window.check_rank(static_cast<int>(filter.kernel.size()));
  ConvShape shape = filter.shape();
  shape.batch = y[0].value_or(1);
  for (std::size_t i = 1; i <= filter.kernel.size(); ++i) {
    WindowAxis& slide = shape.window.end()[-i];
    slide.stride = window.strides.empty() ? 1 : window.strides.end()[-i];
    slide.dilation = window.dilations.empty() ? 1 : window.dilations.end()[-i];
    slide.out = y.end()[-i].value_or(assumed_side);
  }
  return shape;
}

Attributes window_attributes_of(const Node& node) {
  Attributes attributes = {{"label", node.op.name()}};
  for (const auto* name :
       {"kernel_shape", "strides", "dilations", "pads", "auto_pad", "ceil_mode", "idle_taps"}) {
    if (const Attribute* attribute = node.attributes.find(name)) attributes.set(*attribute);
  }
  return attributes;
}

}  // namespace skerry::passes
