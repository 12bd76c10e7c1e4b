// Kernels that only move elements. Where those already lie in order, the result is a view.

#include "core/ops/tensor/movement.h"

#include <numeric>

#include "backends/gpu/bind/binders.h"
#include "backends/gpu/bind/tensor/lanes.h"
#include "backends/gpu/bind/tensor/strided_copy.h"
#include "core/ops/common/attention.h"
#include "core/ops/lowered/layers.h"

namespace skerry::gpu {
namespace {

Kernel bind(const ops::View& /*op*/, Binding& io) { return io.view(); }

Kernel bind(const ops::CheckSizes& /*op*/, Binding& io) { return io.view(); }

Kernel bind(const ops::StridedRead& op, Binding& io) {
  if (io.out_size() == 0) return io.view();
  const auto [shape, from] = op.pattern(io, io.out_shape());
  if (is_dense(shape, from.strides))
    return io.view(from.offset * static_cast<Index>(size_of(io.dtype(0))));
  io.describe("strided copy");
  io.allow_row_stride();
  return io.kernel(strided_copy(io.in(0), shape, from, io.out()));
}

/// So many parts leave room among a launch's arguments for their sizes.
constexpr Index most_parts = 8;

/// The launches that move `parts` into the `rows` of `whole`, or out of them, `at_once` in each.
Launches part_moves(const Operand& whole, Index rows, std::vector<Operand> parts, Index at_once,
                    bool joins) {
  std::erase_if(parts, [](const Operand& part) { return part.size == 0; });
  Launches launches;
  for (Index next = 0, first = 0; next < std::ssize(parts);) {
    Launch& launch = launches.emplace_back("parts.glsl");
    Index run = std::gcd(whole.size / rows, first);
    Index columns = 0;
    std::string each;
    for (Index k = 0; k < at_once && next < std::ssize(parts); ++k) {
      const Operand part = bits(parts[next++]);
      joins ? launch.read(format("part_{}", k), part) : launch.write(format("part_{}", k), part);
      launch.size(format("WIDTH_{}", k), part.size / rows);
      run = std::gcd(run, part.size / rows);
      columns += part.size / rows;
      each += format("PART({}) ", k);
    }
    joins ? launch.write("whole", bits(whole)) : launch.read("whole", bits(whole));
    const Index lanes = use_lanes(launch, bits(whole).dtype, run, "whole_type");
    launch.define("JOINS", joins)
        .define("EACH_PART", each)
        .size("WIDTH", whole.size / rows)
        .size("FIRST", first)
        .size("COLUMNS", columns)
        .items(rows * columns / lanes);
    first += columns;
  }
  return launches;
}

Kernel bind(const ops::Concat& op, Binding& io) {
  if (io.size(0) == io.out_size()) return io.view();
  const int axis = ops::normalize_axis(op.axis, io.rank(0));
  // An input that is written in place needs a launch of its own, so that this can be left out.
  const bool joins_rows = axis == io.rank(0) - 1;
  if (joins_rows) io.join_rows();
  io.describe("strided copy");
  std::vector<Operand> parts;
  parts.reserve(io.inputs());
  for (int i = 0; i < io.inputs(); ++i) parts.push_back(io.in(i));
  return io.kernel(part_moves(io.out(), element_count(io.out_shape(), 0, axis), std::move(parts),
                              joins_rows ? 1 : most_parts, true));
}

Kernel bind(const ops::Split& op, Binding& io) {
  if (io.outputs() == 1) return io.view();
  io.describe("strided copy");
  std::vector<Operand> parts;
  parts.reserve(io.outputs());
  for (int i = 0; i < io.outputs(); ++i) parts.push_back(io.out(i));
  const Index rows = element_count(io.shape(0), 0, ops::normalize_axis(op.axis, io.rank(0)));
  return io.kernel(part_moves(io.in(0), rows, std::move(parts), most_parts, false));
}

Kernel bind(const ops::Pad& op, Binding& io) {
  using enum ops::Pad::Mode;
  const Shape x = io.shape(0);
  const Shape y = io.out_shape();
  const std::vector<ops::Pad::Margins> margins = op.margins(io);
  std::bitset<max_rank> padded;
  for (std::size_t axis = 0; axis < x.size(); ++axis)
    padded[axis] = margins[axis].before != 0 || margins[axis].after != 0;
  if (padded.none() || io.out_size() == 0) return io.view();
  io.describe("remap");
  io.allow_row_stride();

  // A constant's margins on the innermost axis may leave whole groups of four.
  Index run = kept_run(y, padded);
  if (op.mode == constant && padded[x.size() - 1])
    run = std::gcd(std::gcd(x.back(), y.back()), margins.back().before.value());
  Launch launch = pick_launch("pad.glsl", bits(io.out()), run);
  list_axes(launch, x, y, padded);
  for (std::size_t axis = 0; axis < x.size(); ++axis) {
    if (!padded[axis]) continue;
    const auto [start, count, target] = op.kept(x[axis], margins[axis]);
    launch.size(format("START_{}", axis), start)
        .size(format("COUNT_{}", axis), count)
        .size(format("TARGET_{}", axis), target);
  }
  const bool has_fill = op.mode == constant && op.has_fill(io);
  if (has_fill) launch.read("fill", bits(io.in(2)));
  return io.kernel(launch.read("x", bits(io.in(0)))
                       .define("FILL", has_fill ? "load_fill(0)" : "0u")
                       .define("MODE", static_cast<Index>(op.mode))
                       .define("MODE_CONSTANT", static_cast<Index>(constant))
                       .define("MODE_EDGE", static_cast<Index>(edge))
                       .define("MODE_WRAP", static_cast<Index>(wrap)));
}

Kernel bind(const ops::Gather& op, Binding& io) {
  if (const std::optional<Index> offset = op.view_offset(io)) return io.view(*offset);
  if (io.out_size() == 0) return {};
  io.describe("gather");
  io.allow_row_stride();
  const Fibers x = fibers_along(io.shape(0), ops::normalize_axis(op.axis, io.rank(0)));
  return io.kernel(pick_launch("gather.glsl", bits(io.out()), x.inner)
                       .read("x", bits(io.in(0)))
                       .read("indices", io.in(1))
                       .size("SIZE", x.size)
                       .size("INNER", x.inner)
                       .size("COUNT", io.size(1))
                       .on_fault([x](Index index) { checked_position(index, x.size); }));
}

Kernel bind(const ops::Interleave& op, Binding& io) {
  if (io.out_size() == 0) return {};
  io.describe("interleave");
  io.allow_row_stride();
  return io.kernel(pick_launch("interleave.glsl", io.out(), 2 * op.count)
                       .read("a", io.in(0))
                       .read("b", io.in(1))
                       .define("FIRST", op.first)
                       .define("COUNT", op.count)
                       .size("WIDTH", io.shape(0).back()));
}

}  // namespace

Binders movement_binders() {
  return {binder<ops::View, bind, takes_any>(),        binder<ops::CheckSizes, bind, takes_any>(),
          binder<ops::StridedRead, bind, takes_any>(), binder<ops::Concat, bind, takes_any>(),
          binder<ops::Split, bind, takes_any>(),       binder<ops::Pad, bind, takes_any>(),
          binder<ops::Gather, bind, takes_any>(),      binder<ops::Interleave, bind>()};
}

}  // namespace skerry::gpu
