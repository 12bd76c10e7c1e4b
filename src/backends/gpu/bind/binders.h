#pragma once

// The core's `Binding`, with what only the GPU has: operands, launches and the device's limits.
// Then the tables that give each operator its kernel.

#include "backends/gpu/driver/driver.h"
#include "backends/gpu/launch/launch.h"
#include "core/backend/backend.h"
#include "core/backend/binders.h"

namespace skerry::gpu {

class GpuBackend;

class Binding : public skerry::Binding {
 public:
  Binding(const skerry::Binding& io, const GpuBackend& gpu) : skerry::Binding(io), gpu_(gpu) {}

  const DeviceInfo& device() const;
  Precision precision() const;

  Operand in(int i) const { return {Operand::Place::input, i, dtype(i), size(i)}; }

  /// After `allow_row_stride`, a kernel still indexes output 0 as if it were dense. It must then
  /// take the operand whole and with its own type.
  Operand out(int i = 0) const;

  /// Memory that the node's launches share. Not initialised.
  Operand temporary(DType dtype, Index size);

  /// A copy of `elements` on the device, which lives as long as the plan. It costs a submission
  /// for each plan.
  Operand table(const Tensor& elements) const;

  /// The node's kernel. A launch that reads an input which `join_rows` has put in place is left
  /// out.
  Kernel kernel(Launches launches) const;
  Kernel kernel(Launch launch) const { return kernel(Launches{std::move(launch)}); }

 private:
  const GpuBackend& gpu_;
};

/// Why a node cannot run on the GPU, such as "it computes in float64"; empty if it can. This is
/// asked when the model loads, so sizes may be open, and the kernel must then take any.
template <class T>
using Objection = std::string (*)(const T&, const ops::Operands&);

struct Binder : BinderFor<Binding> {
  std::string (*objection)(const ops::Operator&, const ops::Operands&);
};

/// A file of this folder gives its kernels by one function, `Binders NAME() {`, which the build
/// finds.
using Binders = std::vector<Binder>;

/// Objects if input 0 is not float32.
std::string float32_objection(const ops::Operands& io);

template <class T>
std::string needs_float32(const T& /*op*/, const ops::Operands& io) {
  return float32_objection(io);
}

template <class T>
std::string takes_any(const T& /*op*/, const ops::Operands& /*io*/) {
  return {};
}

/// `bind` gives the kernel of the operator struct `T`. Both functions may be overloaded names.
template <class T, Kernel (*bind)(const T&, Binding&), Objection<T> objection = needs_float32>
Binder binder() {
  return {binder_for<T, Binding, bind>(), [](const ops::Operator& op, const ops::Operands& io) {
            return objection(ops::unwrap<T>(op), io);
          }};
}

}  // namespace skerry::gpu
