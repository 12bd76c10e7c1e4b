#include "tools/commands/common/random_inputs.h"

#include <algorithm>
#include <random>

#include "core/base/convert.h"
#include "core/base/mapped.h"
#include "core/base/text.h"
#include "core/graph/type.h"
#include "tools/data/arrays/samples.h"
#include "tools/data/dataset.h"

namespace skerry {
namespace {

Index assumed_size(const std::vector<Dimension>& shape, std::size_t axis) {
  const bool batch = axis == 0 || lowercase(shape[axis].name).find("batch") != std::string::npos;
  if (batch || shape.size() != 4) return 1;
  const auto is_channels = [&](int i) { return shape[i].size >= 1 && shape[i].size <= 4; };
  const bool channels_first = is_channels(1) || (shape[1].size < 0 && !is_channels(3));
  if (channels_first) return axis == 1 ? 3 : 224;
  // With no channel axis, it is more likely a cache of attention keys: [batch, heads, length,
  // features].
  return is_channels(3) ? 224 : 1;
}

Tensor random_tensor(DType dtype, const Shape& shape, std::mt19937& random) {
  Tensor tensor(dtype, shape);
  if (dtype == DType::string) return tensor;
  if (dtype == DType::u8 || dtype == DType::i8) {
    std::generate_n(tensor.bytes(), tensor.size(),
                    [&] { return static_cast<std::byte>(random()); });
    return tensor;
  }
  for (Index i = 0; i < tensor.size(); ++i) {
    const float fraction = static_cast<float>(random() >> 8) * 0x1p-24F;
    const float value = is_float(dtype) ? fraction : std::round(fraction);
    convert(DType::f32, &value, dtype, tensor.bytes() + i * size_of(dtype), 1);
  }
  return tensor;
}

}  // namespace

std::vector<InputShape> assume_shapes(const std::vector<ValueInfo>& inputs,
                                      const std::map<std::string, Shape>& shapes) {
  std::vector<ValueInfo> given = with_shapes(inputs, shapes);
  // An axis's name, its size, and whether that was assumed.
  std::map<std::string, std::pair<Index, bool>> sizes;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const std::string name = printable(inputs[i].name);
    require(!inputs[i].sequence, "the input '{}' is a sequence, which cannot be made up", name);
    require(given[i].shape.has_value(),
            "the model gives no shape for the input '{0}'; set one, as in --shape {0}=1x3x224x224",
            name);
    for (std::size_t axis = 0; inputs[i].shape && axis < inputs[i].shape->size(); ++axis) {
      const Dimension& declared = (*inputs[i].shape)[axis];
      const Index size = (*given[i].shape)[axis].size;
      if (declared.size < 0 && size >= 0) sizes[declared.name] = {size, false};
    }
  }
  std::vector<InputShape> result;
  for (ValueInfo& value : given) {
    const std::vector<Dimension> open = *value.shape;
    bool assumed = false;
    for (std::size_t axis = 0; axis < open.size(); ++axis) {
      if (open[axis].size >= 0) continue;
      std::pair choice(assumed_size(open, axis), true);
      // Some exporters call every open axis "?".
      if (const std::string& name = open[axis].name; !name.empty() && name != "?") {
        choice = sizes.try_emplace(name, choice).first->second;
      }
      (*value.shape)[axis].size = choice.first;
      assumed |= choice.second;
    }
    result.push_back({std::move(value), assumed});
  }
  return result;
}

std::string assumptions_text(const std::vector<InputShape>& inputs) {
  std::vector<std::string> parts;
  for (const auto& [value, assumed] : inputs) {
    if (assumed)
      parts.push_back(format("'{}' as {}", printable(value.name), declared_sizes(value)));
  }
  return parts.empty() ? ""
                       : format("\nSkerry assumed {}; set other sizes with --shape.", join(parts));
}

Tensors random_inputs(const std::vector<InputShape>& inputs) {
  std::mt19937 random(0);
  return mapped(inputs, [&](const InputShape& input) {
    return random_tensor(input.value.dtype, declared_sizes(input.value), random);
  });
}

Tensors blank_inputs(const std::vector<InputShape>& inputs) {
  return mapped(inputs, [](const InputShape& input) {
    const Shape shape = declared_sizes(input.value);
    // A small input may hold sizes, which the planner reads.
    const bool small = element_count(shape) <= max_tracked_elements;
    return small ? Tensor::zeros(input.value.dtype, shape) : Tensor(input.value.dtype, shape);
  });
}

}  // namespace skerry
