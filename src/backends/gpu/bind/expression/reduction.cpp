// Shares out a reduction among threads and blocks. kernels/math/reduce.glsl has the method.

#include "backends/gpu/bind/expression/reduction.h"

#include <algorithm>

#include "backends/gpu/bind/expression/numbers.h"

namespace skerry::gpu {
namespace {

constexpr Index reducing_threads = Launch::default_threads;

/// With this many threads on each compute unit, their loads keep the memory busy.
constexpr Index busy_threads = 1024;

/// A thread waits for this many batches of loads in about the time that a second launch takes.
constexpr Index most_turns_unsplit = 4;

/// Neighbouring threads should read at least this many neighbouring vectors.
constexpr Index least_run = 8;

/// How the threads share the work of one launch.
struct Sharing {
  Sharing(const DeviceInfo& device, const Reducing& reducing, const ReducedShape& shape)
      : width(reducing.dtype == DType::f32 && shape.run % 4 == 0 ? 4 : 1) {
    const Index results = shape.outputs / (shape.by_columns ? width : 1);
    const Index loads = std::max<Index>(shape.terms / (shape.by_columns ? 1 : width), 1);
    const Index threads_for_each = divide_up(busy_threads * device.compute_units, results);
    const Index most_lanes =
        reducing_threads / (shape.by_columns ? std::min(power_of_two_for(results), least_run) : 1);
    const Index wanted = std::max(threads_for_each, shape.by_columns ? 1 : least_run);
    lanes = std::min(power_of_two_for(std::min(wanted, loads)), most_lanes);

    const Index loads_of_lane = divide_up(loads, lanes);
    const Index most_batch = reducing.inputs.size() <= 2 ? 8 : 4;
    batch = std::min(power_of_two_for(loads_of_lane), most_batch);
    turns = divide_up(loads_of_lane, batch);
    splits = turns > most_turns_unsplit ? std::min(divide_up(threads_for_each, lanes), turns) : 1;
    blocks = divide_up(results, reducing_threads / lanes) * splits;
  }

  int width;
  Index lanes;
  Index batch;
  Index turns;
  Index splits;
  Index blocks;
};

Launch reduce_launch(const Reducing& reducing, const ReducedShape& shape, const Sharing& sharing,
                     const Operand& result) {
  Launch launch("reduce.glsl");
  launch.write("y", result)
      .define("TOTAL", wide_type(reducing.dtype))
      .define("IDENTITY", identity_source(reducing.op, reducing.dtype))
      .define("COMPENSATES", reducing.op == Reduction::sum && reducing.dtype == DType::f32 &&
                                 sharing.turns > sharing.splits * most_turns_unsplit)
      .define("BY_COLUMNS", shape.by_columns)
      .define("WIDTH", sharing.width)
      .define("LANES", sharing.lanes)
      .define("BATCH", sharing.batch)
      .size("OUTPUTS", shape.outputs)
      .size("TERMS", shape.terms)
      .size("SPLITS", sharing.splits)
      .code("#include \"integers.glsl\"")
      .blocks(sharing.blocks);
  FormulaPrinter printer(launch, "term", shape.shape, shape.counters());
  if (shape.terms > 0) {
    for (const ShapedOperand& input : reducing.inputs) printer.read(input);
    if (reducing.takes_position) printer.take("reduced", "int");
  }
  printer.define("term_formula",
                 {shape.terms > 0 ? reducing.term.body : returning("IDENTITY").body, "TOTAL"});
  return launch.code(
      format("inline {} term(int kept, int reduced) {{\n{}  return {};\n}}\n"
             "inline TOTAL combine(TOTAL a, TOTAL b) {{ return {}; }}\n"
             "inline y_type finish(TOTAL total) {{ return y_type(({})); }}",
             sharing.width == 4 ? "vec4" : "TOTAL", printer.loads(sharing.width),
             printer.call("term_formula", sharing.width),
             combination_source(reducing.op, reducing.dtype), reducing.finish));
}

}  // namespace

ReducedShape::ReducedShape(Shape whole, ops::AxisSet reduced)
    : shape(std::move(whole)), axes(reduced), kept(shape) {
  bool is_in_run = true;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    if (run_axes.none()) by_columns = !axes[axis];
    is_in_run &= axes[axis] != by_columns;
    run_axes[axis] = is_in_run;
    if (is_in_run) run *= shape[axis];
    (axes[axis] ? terms : outputs) *= shape[axis];
    if (axes[axis]) kept[axis] = 1;
  }
}

std::vector<FormulaPrinter::Counter> ReducedShape::counters() const {
  if (by_columns) return {{"reduced", axes}, {"kept", ~axes}};
  return {{"kept", ~axes}, {"reduced", axes}};
}

Launches reduction_launches(Binding& io, const Reducing& reducing, const ReducedShape& shape,
                            const Operand& result) {
  if (shape.outputs == 0) return {};
  if (reducing.op == Reduction::mean) {
    Reducing sum = reducing;
    sum.op = Reduction::sum;
    const bool is_real = reducing.dtype == DType::f32;
    // GLSL leaves 0 / 0 undefined.
    sum.finish = format("total = {}, {}",
                        is_real ? "DIVISOR == 0 ? NAN_F32 : div_f32(total, float(DIVISOR))"
                                : "whole_quotient(total, TOTAL(DIVISOR))",
                        reducing.finish);
    Launches launches = reduction_launches(io, sum, shape, result);
    launches.back().size("DIVISOR", is_real ? shape.terms : std::max<Index>(shape.terms, 1));
    return launches;
  }

  // Short runs of terms that lie far apart would waste most of each load. So those are kept at
  // first, like columns.
  const bool keeps_run = !shape.by_columns && shape.run < 4 * least_run &&
                         !reducing.takes_position && shape.terms > shape.run * reducing_threads;
  const ReducedShape first(shape.shape, keeps_run ? shape.axes & ~shape.run_axes : shape.axes);
  const Sharing sharing(io.device(), reducing, first);
  if (!keeps_run && sharing.splits == 1) return {reduce_launch(reducing, shape, sharing, result)};

  const Index run = keeps_run ? shape.run : 1;
  const Shape parts_shape = {sharing.splits, shape.outputs, run};
  const Operand parts = io.temporary(widest_like(reducing.dtype), sharing.splits * first.outputs);
  Reducing start = reducing;
  start.finish = "total";
  Reducing rest = reducing;
  rest.term = returning("x0");
  rest.inputs = {{parts, parts_shape}};
  rest.takes_position = false;
  Launches launches = reduction_launches(io, rest, {parts_shape, ops::AxisSet(0b101)}, result);
  launches.insert(launches.begin(), reduce_launch(start, first, sharing, parts));
  return launches;
}

std::string identity_source(Reduction op, DType dtype) {
  if (op == Reduction::maximum) return bounds_of(dtype).least;
  if (op == Reduction::minimum) return bounds_of(dtype).most;
  return format("{}({:d})", wide_type(dtype), op == Reduction::product);
}

std::string combination_source(Reduction op, DType dtype) {
  if (dtype == DType::f32) return format("{}(a, b)", float_combiner(op));
  if (op == Reduction::maximum) return "a > b ? a : b";
  if (op == Reduction::minimum) return "a < b ? a : b";
  return format("TOTAL(uint64_t(a) {} uint64_t(b))", op == Reduction::product ? '*' : '+');
}

std::string_view float_combiner(Reduction op) {
  switch (op) {
    case Reduction::maximum: return "max_f32";
    case Reduction::minimum: return "min_f32";
    case Reduction::product: return "mul_f32";
    default: return "add_f32";
  }
}

}  // namespace skerry::gpu
