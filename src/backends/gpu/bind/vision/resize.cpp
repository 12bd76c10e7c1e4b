// Kernels for resizing. The host finds the source of each position along each axis, as it does for
// the CPU, so the two agree on every tie.

#include "core/ops/vision/resize.h"

#include <algorithm>
#include <bit>

#include "backends/gpu/bind/binders.h"
#include "backends/gpu/bind/tensor/lanes.h"
#include "core/base/convert.h"

namespace skerry::gpu {
namespace {

using Axes = ops::Resize::Axes;
using Table = std::vector<std::int32_t>;

/// A launch of `file` that has the input, the output, and their axes.
Launch resize_launch(std::string file, Binding& io, const Axes& axes, bool blends) {
  std::bitset<max_rank> changed;
  for (std::size_t axis = 0; axis < axes.size(); ++axis) changed[axis] = axes[axis].changes();
  Launch launch = pick_launch(std::move(file), blends ? io.out() : bits(io.out()),
                              kept_run(io.out_shape(), changed), blends);
  list_axes(launch, io.shape(0), io.out_shape(), changed);
  return launch.read("x", blends ? io.in(0) : bits(io.in(0)));
}

Launch nearest(const ops::Resize& op, Binding& io, const Axes& axes) {
  io.describe("remap");
  Launch launch = resize_launch("nearest.glsl", io, axes, false);
  Table table;
  for (std::size_t k = 0; k < axes.size(); ++k) {
    if (!axes[k].changes()) continue;
    const Index first = std::ssize(table);
    const Index repeats = axes[k].to / axes[k].from;
    bool only_repeats = axes[k].to % axes[k].from == 0;
    for (Index i = 0; i < axes[k].to; ++i) {
      table.push_back(static_cast<std::int32_t>(op.sampling.nearest(axes[k], i)));
      only_repeats = only_repeats && table.back() == i / repeats;
    }
    const std::string source = format("SOURCE_{}(p)", k);
    if (only_repeats) {
      table.resize(first);
      launch.define(source, format("(p / {})", repeats));
    } else {
      launch.size(format("FIRST_{}", k), first)
          .define(source, format("load_table(FIRST_{} + p)", k));
    }
  }
  if (!table.empty()) launch.read("table", io.table(Tensor::of({std::ssize(table)}, table)));
  const bool fills = op.crops(io);
  return launch.define("FILL",
                       fills ? bits_literal(scalar_tensor(op.extrapolation, io.dtype(0))) : "0u");
}

Launch interpolation(const ops::Resize& op, Binding& io, const Axes& axes) {
  io.describe("interpolate");
  Launch launch = resize_launch("interpolate.glsl", io, axes, true);
  // With antialiasing, the number of taps follows from the sizes.
  const auto count = [&](std::string name, Index taps) {
    op.sampling.antialias ? launch.size(std::move(name), taps) : launch.define(name, taps);
  };
  Ints sources;
  std::vector<float> weights;
  Index all_taps = 1;
  for (std::size_t k = 0; k < axes.size(); ++k) {
    if (!axes[k].changes()) continue;
    const Index first = std::ssize(sources);
    const Index taps = op.sampling.taps(axes[k]);
    all_taps = element_count(Shape{all_taps, taps});
    sources.resize(first + axes[k].to * taps);
    weights.resize(sources.size());
    for (Index i = 0; i < axes[k].to; ++i)
      op.sampling.weigh(axes[k], i, &sources[first + i * taps], &weights[first + i * taps]);
    launch.size(format("FIRST_{}", k), first);
    count(format("TAPS_{}", k), taps);
  }
  count("TAPS", all_taps);
  Table table(sources.begin(), sources.end());
  for (const float weight : weights) table.push_back(std::bit_cast<std::int32_t>(weight));
  return launch.read("table", io.table(Tensor::of({std::ssize(table)}, table)))
      .size("WEIGHTS", std::ssize(sources))
      .define("UNROLL_TAPS", !op.sampling.antialias && all_taps <= 16 ? "UNROLL" : "NO_UNROLL")
      .number("FILL", op.extrapolation);
}

std::string resize_objection(const ops::Resize& op, const ops::Operands& io) {
  constexpr int most_blended_axes = 5;  // The taps of all axes multiply
  if (op.sampling.filter == Sampling::Filter::nearest) return {};
  if (std::ssize(op.listed(io)) > most_blended_axes)
    return format("the GPU blends at most {} axes", most_blended_axes);
  return float32_objection(io);
}

Kernel bind(const ops::Resize& op, Binding& io) {
  if (io.out_size() == 0) return io.view();
  const Axes axes = op.resized_axes(io, io.out_shape());
  if (std::ranges::none_of(axes, &ResizedAxis::changes)) return io.view();
  io.allow_row_stride();
  const bool blends = op.sampling.filter != Sampling::Filter::nearest;
  return io.kernel(blends ? interpolation(op, io, axes) : nearest(op, io, axes));
}

}  // namespace

Binders resize_binders() { return {binder<ops::Resize, bind, resize_objection>()}; }

}  // namespace skerry::gpu
