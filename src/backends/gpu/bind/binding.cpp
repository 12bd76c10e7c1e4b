#include <set>

#include "backends/gpu/bind/binders.h"
#include "backends/gpu/gpu_backend.h"
#include "core/base/dtype.h"

namespace skerry::gpu {

const DeviceInfo& Binding::device() const { return gpu_.device.info(); }
Precision Binding::precision() const { return gpu_.precision; }

Operand Binding::out(int i) const {
  const Shape shape = out_shape(i);
  const Index row = shape.empty() ? 1 : shape.back();
  return {Operand::Place::output,
          i,
          out_dtype(i),
          out_size(i),
          0,
          row * static_cast<Index>(size_of(out_dtype(i)))};
}

Operand Binding::temporary(DType dtype, Index size) {
  Operand operand = {Operand::Place::scratch, 0, dtype, size};
  operand.offset = scratch(operand.bytes());
  return operand;
}

Operand Binding::table(const Tensor& elements) const {
  Operand operand = {Operand::Place::table, 0, elements.dtype(), elements.size()};
  operand.table = gpu_.allocate(operand.bytes());
  gpu_.upload({elements.bytes(), elements.byte_size()}, operand.table.get());
  return operand;
}

// A size is best a constant, but not if the next call may bring another. No binder tracks which is
// which. Instead a size counts as fixed if it is the product of some neighbouring axes that the
// model fixes. A size that passes by chance only costs a compilation.
Kernel Binding::kernel(Launches launches) const {
  std::set<Index> fixed = {0, 1};
  bool has_open_axis = false;
  for (const ValueIds* ids : {&node().inputs, &node().outputs}) {
    for (const ValueId id : *ids) {
      if (id == no_value) continue;
      const Type& type = type_at_load(id);
      has_open_axis |= !type.concrete();
      for (std::size_t first = 0; type.dims && first < type.dims->size(); ++first) {
        Index product = 1;
        for (const Dim dim : std::span(*type.dims).subspan(first)) {
          if (!dim.known()) break;
          fixed.insert(product *= dim.value());
        }
      }
    }
  }
  for (Launch& launch : launches)
    launch.open_sizes([&](Index size) { return !has_open_axis || fixed.contains(size); });
  return gpu_.device.kernel(std::move(launches));
}

std::string float32_objection(const ops::Operands& io) {
  return io.dtype(0) == DType::f32 ? "" : format("the GPU has no kernel for it in {}", io.dtype(0));
}

}  // namespace skerry::gpu
