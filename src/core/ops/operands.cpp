#include "core/ops/operands.h"

#include <algorithm>

#include "core/base/convert.h"

namespace skerry::ops {

const Tensor* GraphFacts::value(ValueId id) {
  Value& value = graph_.values[id];
  return value.role == Role::constant ? &value.owned_data() : nullptr;
}

const Type& Operands::type(int i) const {
  require(has(i), "input {} is missing", i);
  return facts_.type(node_.inputs[i]);
}

DType Operands::dtype(int i) const {
  if (type(i).dtype == DType::undefined) throw NotYetKnown();
  return type(i).dtype;
}

const Dims& Operands::dims(int i) const {
  if (!type(i).dims) throw NotYetKnown();
  return *type(i).dims;
}

Dims Operands::dims(int i, int rank) const {
  if (!type(i).dims) return Dims(rank);
  require(this->rank(i) == rank, "input {} should have {} axes, but has the shape {}", i, rank,
          dims(i));
  return dims(i);
}

DType Operands::common_dtype(int first, int last) const {
  DType common = DType::undefined;
  for (int i = first; i <= std::min(last, inputs() - 1); ++i) {
    if (!has(i) || type(i).dtype == DType::undefined) continue;
    require(common == DType::undefined || common == dtype(i),
            "input {} should be {} like the ones before it, but is {}", i, common, dtype(i));
    common = dtype(i);
  }
  if (common == DType::undefined) throw NotYetKnown();
  return common;
}

const Tensor* Operands::find_value(int i) const {
  require(has(i), "input {} is missing", i);
  return facts_.value(node_.inputs[i]);
}

const Tensor& Operands::value(int i) const {
  const Tensor* tensor = find_value(i);
  if (tensor == nullptr) throw NotYetKnown();
  return *tensor;
}

Ints Operands::ints(int i) const {
  require(is_integer(dtype(i)), "input {} should hold integers, but is {}", i, dtype(i));
  return tracked(i) != nullptr && all_known(*tracked(i)) ? to_shape(*tracked(i))
                                                         : to_ints(value(i));
}

Index Operands::integer(int i) const {
  require(size(i) == 1, "input {} should hold one number, but has the shape {}", i, dims(i));
  return ints(i)[0];
}

double Operands::real(int i) const {
  require(size(i) == 1, "input {} should hold one number, but has the shape {}", i, dims(i));
  return to_doubles(value(i))[0];
}

Dims Operands::elements(int i) const {
  if (tracked(i) != nullptr && (all_known(*tracked(i)) || find_value(i) == nullptr)) {
    return *tracked(i);
  }
  require(size(i) <= max_tracked_elements, "input {} should list sizes, but has the shape {}", i,
          dims(i));
  return size(i) > 0 && find_value(i) != nullptr ? to_dims(ints(i)) : Dims(size(i));
}

int normalize_axis(Index axis, int rank) {
  require(axis >= -rank && axis < rank, "axis {} is out of range for {} axes", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Ints normalize_axes(Ints axes, int rank) {
  for (auto axis = axes.begin(); axis != axes.end(); ++axis) {
    *axis = normalize_axis(*axis, rank);
    require(std::find(axes.begin(), axis, *axis) == axis, "axis {} is listed twice", *axis);
  }
  return axes;
}

Type tracked_type_of(const Tensor& constant) {
  Type type = type_of(constant);
  if (constant.dtype() == DType::i64 && constant.size() <= max_tracked_elements) {
    const auto values = constant.values<Index>();
    type.elements = Dims(values.begin(), values.end());
  }
  return type;
}

}  // namespace skerry::ops
