// Kernels that only move elements. Where those already lie in order, the result is a view.

#include "core/ops/tensor/movement.h"
#include "backends/gpu/bind/binders.h"
#include "core/ops/common/attention.h"

namespace skerry::gpu {
namespace {

Kernel bind(const ops::View& /*op*/, Binding& io) { return io.view(); }

Kernel bind(const ops::CheckSizes& /*op*/, Binding& io) { return io.view(); }

}  // namespace

Binders movement_binders() {
  return {binder<ops::View, bind, takes_any>(), binder<ops::CheckSizes, bind, takes_any>()};
}

}  // namespace skerry::gpu
