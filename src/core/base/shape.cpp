#include "core/base/shape.h"

#include "core/base/dtype.h"
#include "core/base/text.h"

namespace skerry {

Index element_count(std::span<const Index> dims) {
  require(dims.size() <= max_rank, "a tensor has {} axes; the limit is {}", dims.size(), max_rank);
  // The other axes of an empty tensor are limited too, so that no partial product can overflow.
  Index nonzero = 1;
  bool empty = false;
  for (const Index dim : dims) {
    if (dim < 0) fail("the shape {} has a negative size", Shape(dims.begin(), dims.end()));
    empty |= dim == 0;
    if (dim > 0 && (__builtin_mul_overflow(nonzero, dim, &nonzero) || nonzero > max_elements)) {
      fail("the shape {} is too large; the limit is {} elements", Shape(dims.begin(), dims.end()),
           max_elements);
    }
  }
  return empty ? 0 : nonzero;
}

Index element_count(const Shape& shape, int begin, int end) {
  return element_count(std::span(shape).subspan(begin, end - begin));
}

Shape strides_of(const Shape& shape) {
  Shape strides(shape.size());
  Index stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

bool advance(std::span<Index> index, std::span<const Index> shape) {
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (++index[axis] < shape[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

std::string to_string(const Shape& shape) {
  std::vector<std::string> dims;
  for (const Index dim : shape) dims.push_back(std::to_string(dim));
  return "[" + join(dims) + "]";
}

std::string type_text(const ValueInfo& info) {
  std::string text = format("{}{}{}", info.optional ? "optional " : "",
                            info.sequence ? "sequence of " : "", info.dtype);
  if (!info.shape) return text;
  std::vector<std::string> dims;
  for (const auto& [size, name] : *info.shape) {
    dims.push_back(size >= 0 ? std::to_string(size) : name.empty() ? "?" : printable(name));
  }
  return text + " [" + join(dims) + "]";
}

std::string type_text(const Tensor& tensor) {
  if (!tensor.has_value()) return "no value";
  if (tensor.dtype() == DType::sequence) return format("a sequence of {}", tensor.size());
  return format("{} {}", tensor.dtype(), tensor.shape());
}

std::string value_list(const std::vector<ValueInfo>& values) {
  std::vector<std::string> parts;
  parts.reserve(values.size());
  for (const ValueInfo& value : values) {
    parts.push_back(format("'{}' ({})", value.name, type_text(value)));
  }
  return parts.empty() ? "none" : join(parts);
}

}  // namespace skerry
