#include "core/ops/control/body.h"

#include <algorithm>

namespace skerry::ops {
namespace {

bool is_size_of_an_input(const Operands& io, Dim size) {
  for (int i = 0; i < io.inputs(); ++i) {
    if (io.has(i) && io.type(i).dims && std::ranges::count(io.dims(i), size) > 0) return true;
  }
  return false;
}

}  // namespace

const Type& Body::input(int i) const {
  require(i < std::ssize(graph_.inputs), "its body has too few inputs");
  return graph_.values[graph_.inputs[i]].type;
}

std::optional<std::pair<int, int>> Body::find(Dim size) const {
  for (int i = 0; i < std::ssize(graph_.inputs); ++i) {
    for (int axis = 0; axis < input(i).rank(); ++axis) {
      if ((*input(i).dims)[axis] == size) return std::pair{i, axis};
    }
  }
  return std::nullopt;
}

Type Body::output(const Operands& io, int i) const {
  require(i < outputs(), "its body has {} outputs, which is too few", outputs());
  const auto from_outside = [&](Type type) {
    type.elements.reset();
    for (int axis = 0; axis < type.rank(); ++axis) {
      Dim& size = (*type.dims)[axis];
      // Keep only symbols whose values `no_outputs` can look up in the arguments.
      if (size.is_symbol() && !(is_size_of_an_input(io, size) && find(size))) size = Dim();
    }
    return type;
  };
  const Type& type = graph_.values[graph_.outputs[i]].type;
  return type.item ? sequence_of(from_outside(*type.item)) : from_outside(type);
}

Type Body::carried_output(const Operands& io, int i, const Type& first) const {
  Type type = either(first, output(io, i));
  type.dtype = first.dtype;  // `check_carried` enforces this
  return type;
}

Type Body::stacked_output(const Operands& io, int i, Index axis, Dim count) const {
  Type type = output(io, i);
  require(type.dtype != DType::sequence, "a scan output should be a tensor, but is a sequence");
  if (type.dims)
    type.dims->insert(type.dims->begin() + normalize_axis(axis, type.rank() + 1), count);
  return type;
}

void Body::check_carried(int i, const Tensor& value) const {
  const DType dtype = input(i).dtype;
  require(dtype == DType::undefined || dtype == value.dtype(),
          "a carried value must keep its type, but changes from {} to {}", dtype, value.dtype());
}

Tensor Body::no_outputs(const Evaluation& io, int i, Index axis,
                        std::vector<Shape> arguments) const {
  for (const Tensor& capture : io.inputs.last(node_.captures)) arguments.push_back(capture.shape());
  Type type = graph_.values[graph_.outputs[i]].type;
  if (type.dtype == DType::undefined) {
    const Index declared = node_.attributes.ints("body.dtypes").at(i);
    require(declared != 0, "it makes no trip, and its body does not declare the type of output {}",
            i);
    type.dtype = dtype_from_onnx(declared);
  }
  if (!type.dims) type.dims.emplace(node_.attributes.ints("body.ranks").at(i));

  Shape shape;
  for (const Dim size : *type.dims) {
    shape.push_back(size.value_or(0));
    const auto source = size.is_symbol() ? find(size) : std::nullopt;
    if (source && source->second < std::ssize(arguments[source->first])) {
      shape.back() = arguments[source->first][source->second];
    }
  }
  shape.insert(shape.begin() + normalize_axis(axis, type.rank() + 1), 0);
  return {type.dtype, std::move(shape)};
}

}  // namespace skerry::ops
