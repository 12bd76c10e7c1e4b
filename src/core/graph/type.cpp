#include "core/graph/type.h"

namespace skerry {

Type type_of(const Tensor& tensor) {
  if (!tensor.has_value() || tensor.dtype() == DType::sequence) return {.dtype = tensor.dtype()};
  return {.dtype = tensor.dtype(), .dims = to_dims(tensor.shape())};
}

Type sequence_of(const Type& item) {
  return {.dtype = DType::sequence, .item = std::make_shared<Type>(Type{item.dtype, item.dims})};
}

Type item_of(const Type& sequence) { return sequence.item ? *sequence.item : Type(); }

Type either(const Type& a, const Type& b) {
  if (a.dtype == DType::sequence && b.dtype == DType::sequence) {
    return a.no_items ? b : b.no_items ? a : sequence_of(either(item_of(a), item_of(b)));
  }
  Type result{.dtype = a.dtype == b.dtype ? a.dtype : DType::undefined};
  if (a.dims && a.rank() == b.rank()) {
    result.dims = a.dims;
    for (int axis = 0; axis < a.rank(); ++axis) {
      if ((*a.dims)[axis] != (*b.dims)[axis]) (*result.dims)[axis] = Dim();
    }
  }
  return result;
}

std::string to_string(const Type& type) {
  const std::string_view dtype = type.dtype == DType::undefined ? "?" : name_of(type.dtype);
  return type.dims ? format("{} {}", dtype, *type.dims) : std::string(dtype);
}

}  // namespace skerry
