#include "ops/table.h"

#include <algorithm>

namespace skerry::ops {

Vars attributes_to_inputs(Expansion& io, int since, int position,
                          std::initializer_list<std::string_view> attributes) {
  if (io.node().opset >= since) return {};
  Vars inputs;
  for (int i = 0; i < position; ++i) inputs.push_back(io[i]);
  Attributes rest = io.node().attributes;
  for (const std::string_view name : attributes) {
    Var& input = inputs.emplace_back();
    const Attribute* attribute = rest.find(name);
    if (attribute == nullptr) continue;
    if (const auto* real = std::get_if<float>(&attribute->value)) {
      input = scalar_like(io[0], *real);
    } else if (const auto* integer = std::get_if<Index>(&attribute->value)) {
      input = io.builder.constant(Tensor::of<Index>({}, {*integer}));
    } else {
      input = io.builder.ints(rest.ints(name));
    }
    rest.erase(name);
  }
  return io.builder.add(io.node().op, inputs, std::move(rest), io.outputs());
}

}  // namespace skerry::ops
