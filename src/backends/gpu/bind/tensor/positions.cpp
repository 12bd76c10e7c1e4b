// Kernels that put elements in place by a rule: constants, ranges, triangles, one-hot codes and
// steps in time.

#include "backends/gpu/bind/binders.h"
#include "backends/gpu/bind/tensor/lanes.h"
#include "backends/gpu/bind/tensor/strided_copy.h"
#include "core/ops/tensor/generators.h"
#include "core/ops/tensor/indexing.h"

namespace skerry::gpu {
namespace {

/// For a kernel that computes with input 0, which may hold any integers.
template <class T>
std::string needs_float32_or_integers(const T& /*op*/, const ops::Operands& io) {
  return is_integer(io.dtype(0)) ? "" : float32_objection(io);
}

Kernel bind(const ops::ConstantOfShape& op, Binding& io) {
  io.describe("fill");
  return io.kernel(fill(io.out(), op.value));
}

Kernel bind(const ops::Range& /*op*/, Binding& io) {
  io.describe("range");
  return io.kernel(pick_launch("range.glsl", io.out(), 1)
                       .read("start", io.in(0))
                       .read("delta", io.in(2))
                       .define("OF_FLOATS", is_float(io.dtype(0))));
}

Kernel bind(const ops::Trilu& op, Binding& io) {
  if (io.out_size() == 0) return {};
  io.describe("triangle");
  const Fibers x = fibers_along(io.shape(0), io.rank(0) - 2);
  Launch launch = pick_launch("trilu.glsl", bits(io.out()), 1);
  if (io.has(1)) launch.read("shift", io.in(1));
  return io.kernel(launch.read("x", bits(io.in(0)))
                       .define("UPPER", op.upper)
                       .define("SHIFT", io.has(1) ? "load_shift(0)" : "0")
                       .size("ROWS", x.size)
                       .size("COLUMNS", x.inner));
}

Kernel bind(const ops::OneHot& op, Binding& io) {
  if (io.out_size() == 0) return {};
  io.describe("one-hot");
  const Fibers y = fibers_along(io.out_shape(), ops::normalize_axis(op.axis, io.rank(0) + 1));
  return io.kernel(pick_launch("one_hot.glsl", bits(io.out()), 1)
                       .read("indices", io.in(0))
                       .read("values", bits(io.in(2)))
                       .define("OF_FLOATS", is_float(io.dtype(0)))
                       .define("WRAPS", op.wraps && io.dtype(0) != DType::u64)
                       .size("DEPTH", y.size)
                       .size("INNER", y.inner));
}

Kernel bind(const ops::ReverseSequence& op, Binding& io) {
  if (io.out_size() == 0) return {};
  io.describe("reverse");
  const Shape x = io.shape(0);
  const Shape strides = strides_of(x);
  const Index steps = x[1 - op.batch_axis];
  return io.kernel(
      pick_launch("reverse_sequence.glsl", bits(io.out()), strides[1])
          .read("x", bits(io.in(0)))
          .read("lengths", io.in(1))
          .size("BATCH", x[op.batch_axis])
          .size("BATCH_STRIDE", strides[op.batch_axis])
          .size("STEPS", steps)
          .size("TIME_STRIDE", strides[1 - op.batch_axis])
          .on_fault([steps](Index length) { ops::ReverseSequence::check_length(length, steps); }));
}

Kernel bind(const ops::TensorScatter& op, Binding& io) {
  if (io.out_size() == 0) return {};
  io.describe("cache update");
  const int along = ops::normalize_axis(op.axis, io.rank(0));
  const Fibers cache = fibers_along(io.shape(0), along);
  const Index steps = io.shape(1)[along];
  Launch launch("cache_update.glsl");
  const Index lanes = use_lanes(launch, bits(io.out()).dtype, cache.inner);
  if (io.has(2)) launch.read("starts", io.in(2));
  launch.read("update", bits(io.in(1)))
      .write("y", bits(io.out()))
      .define("START(sample)", io.has(2) ? "load_starts(sample)" : "0")
      .define("CIRCULAR", op.circular)
      .size("SIZE", cache.size)
      .size("INNER", cache.inner)
      .size("STEPS", steps)
      .size("CACHES_PER_SAMPLE", cache.outer / io.shape(0)[0])
      .items(io.size(1) / lanes)
      .on_fault([=](Index start) { ops::TensorScatter::check_start(start, steps, cache.size); });
  return io.kernel({copy_for_update(io), std::move(launch)});
}

}  // namespace

Binders positions_binders() {
  return {binder<ops::ConstantOfShape, bind, takes_any>(),
          binder<ops::Range, bind, needs_float32_or_integers>(),
          binder<ops::Trilu, bind, takes_any>(),
          binder<ops::OneHot, bind, needs_float32_or_integers>(),
          binder<ops::ReverseSequence, bind, takes_any>(),
          binder<ops::TensorScatter, bind, takes_any>()};
}

}  // namespace skerry::gpu
