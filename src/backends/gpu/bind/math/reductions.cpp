// Kernels that reduce, search or accumulate along axes.

#include <algorithm>

#include "backends/gpu/bind/expression/epilogue.h"
#include "backends/gpu/bind/expression/numbers.h"
#include "backends/gpu/bind/expression/reduction.h"
#include "core/base/geometry/strides.h"
#include "core/ops/common/gradients.h"

namespace skerry::gpu {
namespace {

Kernel reduce_input(Binding& io, Reduction op, ops::AxisSet axes) {
  if (io.size(0) == io.out_size()) return io.view();
  io.describe("reduce");
  const Reducing reducing = {op, returning("TOTAL(x0)"), {{io.in(0), io.shape(0)}}, io.dtype(0)};
  return io.kernel(reduction_launches(io, reducing, {io.shape(0), axes}, io.out()));
}

Kernel bind(const ops::Reduce& op, Binding& io) {
  return reduce_input(io, op.reduction, op.axes(io));
}

Kernel bind(const ops::SumTo& /*op*/, Binding& io) {
  ops::AxisSet axes;
  for (int axis = 0; const Index stride : broadcast_strides(io.out_shape(), io.shape(0)))
    axes[axis++] = stride == 0;
  return reduce_input(io, Reduction::sum, axes);
}

// An element of up to 32 bits and its position fit one key, whose maximum is the answer. For wider
// ones, a first reduction finds the extreme, and a second its best position.
Kernel bind(const ops::ArgExtreme& op, Binding& io) {
  io.describe("search");
  const ReducedShape shape(io.shape(0),
                           ops::AxisSet().set(ops::normalize_axis(op.axis, io.rank(0))));
  const std::string_view preference = op.last ? "" : "~";
  Reducing search = {.op = Reduction::maximum,
                     .inputs = {{io.in(0), io.shape(0)}},
                     .dtype = DType::u64,
                     .finish = format("{}uint(total)", preference),
                     .takes_position = true};
  Launches launches;
  if (size_of(io.dtype(0)) <= 4) {
    const std::string_view order = op.largest                  ? "order_key(x0)"
                                   : io.dtype(0) == DType::f32 ? "order_key(neg_f32(x0))"
                                                               : "~order_key(x0)";
    search.term = returning(format("TOTAL({}) << 32 | TOTAL({}uint(x1))", order, preference));
  } else {
    const Operand extremes = io.temporary(io.dtype(0), shape.outputs);
    launches = reduction_launches(io,
                                  {op.largest ? Reduction::maximum : Reduction::minimum,
                                   returning("x0"), search.inputs, io.dtype(0)},
                                  shape, extremes);
    search.inputs.push_back({extremes, shape.kept});
    search.term = returning(format("TOTAL(x0 == x1 ? {}uint(x2) : 0u)", preference));
  }
  for (Launch& launch : reduction_launches(io, search, shape, io.out()))
    launches.push_back(std::move(launch));
  return io.kernel(std::move(launches));
}

Kernel bind(const ops::TopK& op, Binding& io) {
  constexpr Index fan_in = 16;
  io.describe("sort");
  const int along = ops::normalize_axis(op.axis, io.rank(0));
  const Fibers x = fibers_along(io.shape(0), along);
  const Index k = io.out_shape()[along];
  const bool has_positions = io.outputs() > 1 && io.node().output(1) != no_value;
  Launches launches;
  Operand keys = {};
  for (Index span = 1; k > 0 && (span == 1 || span < x.size); span *= fan_in) {
    const Index lists = divide_up(x.size, span);
    const Index length = std::min(span, k);
    const Index kept = std::min(span * fan_in, k);
    Launch& launch = launches.emplace_back("top_k.glsl");
    launch.read("x", io.in(0))
        .define("FAN_IN", fan_in)
        .define("LARGEST", op.largest)
        .define("IS_FIRST", span == 1)
        .define("IS_LAST", lists <= fan_in)
        .define("HAS_POSITIONS", has_positions)
        .size("SIZE", x.size)
        .size("INNER", x.inner)
        .size("LISTS", lists)
        .size("SPAN", span)
        .size("LENGTH", length)
        .size("FIRST_LEAP", power_of_two_for(length + 1) / 2)
        .size("KEPT", kept)
        .items(x.count() * lists * length);
    if (span > 1) launch.read("keys", keys);
    if (lists > fan_in) {
      keys = io.temporary(DType::u64, x.count() * divide_up(lists, fan_in) * kept);
      launch.write("merged", keys);
    } else {
      launch.write("y", io.out());
      if (has_positions) launch.write("positions", io.out(1));
    }
  }
  return io.kernel(std::move(launches));
}

Kernel bind(const ops::Cumulative& op, Binding& io) {
  using enum ops::Cumulative::Step;
  constexpr Index threads = Launch::default_threads;
  io.describe("scan");
  const Fibers x = fibers_along(io.shape(0), op.axis(io));
  const bool is_real = io.dtype(0) == DType::f32;
  const Index spare = threads * io.device().compute_units / std::max<Index>(x.count(), 1);
  const Index wanted = std::min(x.inner == 1 ? threads : spare, divide_up(x.size, 4));
  const Index lanes = std::min(power_of_two_for(wanted), threads);
  const Reduction reduction = op.step == sum ? Reduction::sum : Reduction::product;
  return io.kernel(
      Launch("cumulative.glsl")
          .read("x", io.in(0))
          .write("y", io.out())
          .code("#include \"math.glsl\"")
          .define("TOTAL", wide_type(io.dtype(0)))
          .define(
              "IDENTITY",
              identity_source(op.step == log_sum_exp ? Reduction::maximum : reduction, io.dtype(0)))
          .define("COMBINED", op.step == log_sum_exp ? "log_add_exp(a, b)"
                                                     : combination_source(reduction, io.dtype(0)))
          .define("COMPENSATES", is_real && op.step == sum)
          .define("EXCLUSIVE", op.exclusive)
          .define("REVERSE", op.reverse)
          .define("LANES", lanes)
          .size("FIBERS", x.count())
          .size("SIZE", x.size)
          .size("INNER", x.inner)
          .blocks(divide_up(x.count(), threads / lanes)));
}

std::string object_to_wide_keys(const ops::TopK& /*op*/, const ops::Operands& io) {
  return size_of(io.dtype(0)) > 4 ? float32_objection(io) : number_objection(io.dtype(0));
}

}  // namespace

Binders reductions_binders() {
  return {binder<ops::Reduce, bind, needs_numbers>(), binder<ops::SumTo, bind, needs_numbers>(),
          binder<ops::ArgExtreme, bind, needs_numbers>(),
          binder<ops::TopK, bind, object_to_wide_keys>(),
          binder<ops::Cumulative, bind, needs_numbers>()};
}

}  // namespace skerry::gpu
