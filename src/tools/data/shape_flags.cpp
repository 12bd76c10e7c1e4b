#include <algorithm>

#include "core/base/text.h"
#include "tools/data/arrays/samples.h"
#include "tools/data/assign.h"
#include "tools/data/dataset.h"

namespace skerry {

std::map<std::string, Shape> parse_shapes(std::span<const std::string> values) {
  std::map<std::string, Shape> shapes;
  for (const std::string& value : values) {
    const std::size_t equals = value.rfind('=');
    const bool named = equals != std::string::npos;
    const auto shape = parse_sizes(std::string_view(value).substr(named ? equals + 1 : 0));
    require(shape.has_value(), "--shape takes NAME=SIZES, such as input=1x3x224x224; got '{}'",
            value);
    element_count(*shape);
    require(shapes.emplace(named ? value.substr(0, equals) : "", *shape).second,
            "--shape {} is the second shape for that input; give one", value);
  }
  return shapes;
}

std::vector<ValueInfo> with_shapes(std::vector<ValueInfo> inputs,
                                   const std::map<std::string, Shape>& shapes) {
  for (const auto& [name, shape] : shapes) {
    require(!name.empty() || inputs.size() == 1,
            "--shape needs a name, as in NAME=1x3x224x224: the model's inputs are {}",
            value_list(inputs));
    const auto input =
        name.empty() ? inputs.begin() : std::ranges::find(inputs, name, &ValueInfo::name);
    require(input != inputs.end(), "--shape names the input '{}', but the model's inputs are {}",
            name, value_list(inputs));
    require(fits(shape, *input), "--shape gives {}, but the model's input '{}' is {}", shape,
            input->name, type_text(*input));
    if (!input->shape) input->shape.emplace(shape.size());
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      (*input->shape)[axis].size = shape[axis];
  }
  return inputs;
}

}  // namespace skerry
