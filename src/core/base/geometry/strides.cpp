#include "core/base/geometry/strides.h"

namespace skerry {

bool is_dense(const Shape& shape, const Shape& strides) {
  Index stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] != 1 && strides[axis] != stride) return false;
    stride *= shape[axis];
  }
  return true;
}

Shape broadcast_strides(const Shape& shape, const Shape& target) {
  Shape strides(target.size());
  Index stride = 1;
  for (std::size_t i = 1; i <= shape.size(); ++i) {
    const Index size = shape[shape.size() - i];
    if (size != 1) strides[target.size() - i] = stride;
    stride *= size;
  }
  return strides;
}

Fibers fibers_along(const Shape& shape, int axis) {
  return {element_count(shape, 0, axis), shape[axis],
          element_count(shape, axis + 1, static_cast<int>(shape.size()))};
}

}  // namespace skerry
