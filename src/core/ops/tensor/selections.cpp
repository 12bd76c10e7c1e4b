// Operators that take some positions along an axis.

#include <algorithm>

#include "core/ops/common/gradients.h"
#include "core/ops/tensor/movement.h"

namespace skerry::ops {
namespace {

struct Slice final : StridedRead {
  static Vars upgrade(Expansion& io) {
    return attributes_to_inputs(io, 10, 1, {"starts", "ends", "axes"});
  }

  struct Request {
    Ints axes;
    Dims starts;
    Dims ends;
    Dims steps;
  };

  struct Cut {
    Index start;
    Index step;
    Index count;
  };

  static Request request(const Operands& io) {
    Request r{.starts = io.elements(1), .ends = io.elements(2)};
    r.steps = io.has(4) ? io.elements(4) : Dims(r.starts.size(), 1);
    require(r.ends.size() == r.starts.size() && r.steps.size() == r.starts.size(),
            "the starts {}, ends {} and steps {} should be equally long", r.starts, r.ends,
            r.steps);
    require(std::ranges::count(r.steps, Dim(0)) == 0, "no step should be 0, but they are {}",
            r.steps);
    r.axes = listed_axes(io, 3, std::ssize(r.starts), io.rank(0));
    return r;
  }

  static Cut cut(Index size, Index start, Index end, Index step) {
    if (size == 0) return {0, 1, 0};
    step = std::clamp(step, -size, size);
    const Index last = step > 0 ? size : size - 1;
    start = std::clamp<Index>(start < 0 ? start + size : start, 0, last);
    end = std::clamp<Index>(end < 0 ? end + size : end, step > 0 ? 0 : -1, last);
    const Index distance = std::max<Index>(step > 0 ? end - start : start - end, 0);
    return {start, step, divide_up(distance, std::abs(step))};
  }

  static Dim length(Dim size, Dim start, Dim end, Dim step) {
    if (size.known() && start.known() && end.known() && step.known()) {
      return cut(size.value(), start.value(), end.value(), step.value()).count;
    }
    const bool all = step == 1 && start == 0 && (end == size || end.value_or(0) >= max_elements);
    const bool reversed = step == -1 && start == -1 && end.value_or(0) < -max_elements;
    return all || reversed ? size : Dim();
  }

  Dims dims(Inference& io) const override {
    io.set(0, io.type(0).dtype, Dims(io.rank(0)));
    const Request r = request(io);
    Dims result = io.dims(0);
    for (std::size_t i = 0; i < r.axes.size(); ++i) {
      result[r.axes[i]] = length(result[r.axes[i]], r.starts[i], r.ends[i], r.steps[i]);
    }
    return result;
  }

  Pattern pattern(const Operands& io, Shape out) const override {
    const Shape x = io.shape(0);
    const Request r = request(io);
    StridedLayout from{strides_of(x)};
    for (std::size_t i = 0; i < r.axes.size(); ++i) {
      const Index axis = r.axes[i];
      const Cut c = cut(x[axis], r.starts[i].value(), r.ends[i].value(), r.steps[i].value());
      from.offset += c.start * from.strides[axis];
      from.strides[axis] *= c.step;
    }
    return {std::move(out), std::move(from)};
  }

  Vars gradient(Backward& io) const override {
    const Request r = request(io);
    Ints pads(2 * r.axes.size());
    for (std::size_t i = 0; i < r.axes.size(); ++i) {
      const Dim size = io.dims(0)[r.axes[i]];
      if (r.steps[i] != 1 || !all_known({size, r.starts[i], r.ends[i]}))
        return gradient_of_picks(io);
      const Cut c = cut(size.value(), r.starts[i].value(), r.ends[i].value(), 1);
      pads[i] = c.start;
      pads[i + r.axes.size()] = size.value() - c.start - c.count;
    }
    return {call(Op::Pad, {io.gradient(), io.builder.ints(pads), {}, io.builder.ints(r.axes)})};
  }
};

}  // namespace

void Gather::infer(Inference& io) const {
  io.set_dtype(0, element_type(io, 0));
  require_indices(io, 1);
  const int along = normalize_axis(axis, io.rank(0));
  Dims dims = io.dims(0);
  dims.insert(dims.erase(dims.begin() + along), io.dims(1).begin(), io.dims(1).end());
  io.set(0, io.type(0).dtype, std::move(dims));

  if (io.tracked(0) == nullptr || io.tracked(1) == nullptr || io.rank(0) != 1) return;
  Dims elements = *io.tracked(1);
  for (Dim& element : elements) {
    // An index out of range is left to the kernel, since this node may never run.
    const Index size = io.size(0);
    const Index index = element.value_or(size);
    element =
        index >= -size && index < size ? (*io.tracked(0))[checked_position(index, size)] : Dim();
  }
  io.track(std::move(elements));
}

std::optional<Index> Gather::view_offset(const Operands& io) const {
  const Fibers x = fibers_along(io.shape(0), normalize_axis(axis, io.rank(0)));
  const Dims* indices = io.tracked(1);
  if (x.outer != 1 || indices == nullptr || indices->size() != 1 || !all_known(*indices)) return {};
  const Index row = checked_position(indices->front().value(), x.size);
  return row * x.inner * static_cast<Index>(size_of(io.dtype(0)));
}

Vars Gather::gradient(Backward& io) const {
  // With the axis in front, each index adds one slice.
  const int along = normalize_axis(axis, io.rank(0));
  const auto moved = [](Var x, int middle, int end) {
    Ints perm = axes_between(0, x.rank());
    std::rotate(perm.begin(), perm.begin() + middle, perm.begin() + end);
    return std::ranges::is_sorted(perm) ? x : transpose(x, perm);
  };
  const Var sums =
      call(Op::ScatterND,
           {zero_gradient(moved(io[0], along, along + 1)), unsqueeze(cast(io[1], DType::i64), {-1}),
            moved(io.gradient(), along, along + io.rank(1))},
           {{"reduction", "add"}});
  return {moved(sums, 1, along + 1)};
}

Table selections_table() {
  return {
      define<Slice>("Slice", {3, 5}, keeps_half),
      define<Gather>("Gather", {2}, keeps_half),
  };
}

}  // namespace skerry::ops
