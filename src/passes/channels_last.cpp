#include "passes/channels_last.h"

#include <numeric>

#include "passes/match.h"

namespace skerry::passes {

Ints to_channels_last(int rank) {
  Ints perm(rank);
  std::iota(perm.begin() + 1, perm.end(), 2);
  perm.back() = 1;
  return perm;
}

Var call_channels_last(Rewriter& r, std::string_view op, int rank, Vars inputs,
                       Attributes attributes) {
  const Ints perm = to_channels_last(rank);
  inputs[0] = r.shared("Transpose", inputs[0], {{"perm", perm}});
  return transpose(call(op, inputs, std::move(attributes)), inverse(perm));
}

Attributes window_attributes_of(const Node& node) {
  Attributes attributes = {{"label", node.op}};
  for (const auto* name :
       {"kernel_shape", "strides", "dilations", "pads", "auto_pad", "ceil_mode"}) {
    if (const Attribute* attribute = node.attributes.find(name)) attributes.set(*attribute);
  }
  return attributes;
}

}  // namespace skerry::passes
