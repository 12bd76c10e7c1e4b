// Kernels for resizing: a lookup for the nearest pixel, and else interpolation axis by axis.

#include <algorithm>
#include <cmath>

#include "backends/cpu/bind/binders.h"
#include "backends/cpu/plain/remap.h"
#include "core/base/convert.h"
#include "core/base/geometry/sampling.h"
#include "core/base/interrupt.h"
#include "core/ops/vision/resize.h"

namespace skerry::cpu {
namespace {

using Axes = ops::Resize::Axes;

Kernel nearest(const ops::Resize& op, Binding& io, Axes all) {
  static_assert(Sampling::outside == Remap::outside);
  std::bitset<max_rank> changed;
  for (std::size_t axis = 0; axis < all.size(); ++axis) changed[axis] = all[axis].changes();
  Remap remap(io.dtype(0), io.shape(0), io.out_shape(), changed);
  io.scratch(remap.scratch_bytes());
  io.describe("remap");
  const bool fills = op.crops(io) && io.dtype(0) != DType::string;
  const Tensor fill = fills ? scalar_tensor(op.extrapolation, io.dtype(0)) : Tensor();
  return [&op, remap = std::move(remap), all = std::move(all), fill](const Frame& f) {
    const auto choose = [&](int axis, std::span<Index> sources) {
      for (Index i = 0; i < std::ssize(sources); ++i)
        sources[i] = op.sampling.nearest(all[axis], i);
    };
    remap.run(f.pool, choose, f.in(0), fill.bytes(), f.out(), f.scratch<Index>());
  };
}

/// Slices of fewer elements are not worth a call to the vector code.
constexpr Index short_slice = 4;
constexpr Index long_slice = 512;

template <class T>
T weighted_sum(const T* in, const Index* offsets, const T* weights, Index taps) {
  T sum = 0;
  // The number of taps is even.
  for (Index i = 0; i < taps; i += 2) {
    sum += weights[i] * in[offsets[i]] + weights[i + 1] * in[offsets[i + 1]];
  }
  return sum;
}

/// Resizes the innermost axis, whose slices are single elements.
template <class T, Index fixed_taps>
void resize_line(const T* in, const Index* offsets, const T* weights, Index any_taps, T fill,
                 T* out, Index count) {
  const Index taps = fixed_taps > 0 ? fixed_taps : any_taps;
  for (Index i = 0; i < count; ++i, offsets += taps, weights += taps) {
    out[i] = offsets[0] < 0 ? fill : weighted_sum(in, offsets, weights, taps);
  }
}

/// Linear or cubic resizing of `float` or `double`. Blending all axes at once would cost the
/// product of their taps for each output. Resizing is separable, so the axes are done in turn, for
/// the sum. Each position of a resized axis blends whole slices into a buffer of its thread, which
/// the next axis then resizes. So the work is on long runs, and stays in the cache. The tables of
/// taps are in scratch memory, since cached plans must stay small.
template <class T>
class Interpolator {
 public:
  /// Reserves its scratch memory. At least one of the axes changes, and none is empty.
  Interpolator(const ops::Resize& op, Binding& io, const Axes& axes)
      : kernels_(&io.kernels()), sampling_(op.sampling), fill_(op.extrapolation) {
    Index outer = 1;
    for (const ResizedAxis& axis : axes) {
      for (Level& level : levels_) {
        level.in_slice *= axis.from;
        level.out_slice *= axis.to;
      }
      if (axis.changes()) levels_.push_back({axis, outer, sampling_.taps(axis), 1, 1});
      outer = axis.changes() ? 1 : outer * axis.from;
    }

    ScratchLayout layout;
    for (Level& level : levels_) {
      level.offsets = layout.add<Index>(level.axis.to * level.taps);
      level.weights = layout.add<T>(level.axis.to * level.taps);
      if (&level == &levels_.back()) break;
      for (int i = 0; i < io.threads(); ++i) level.buffers.push_back(layout.add<T>(level.in_slice));
    }
    io.scratch(layout.bytes());
    io.describe("interpolate");
  }

  void run(ThreadPool& pool, const T* in, T* out, std::byte* scratch) const {
    for (const Level& level : levels_) {
      auto* offsets = level.offsets.in(scratch);
      auto* weights = level.weights.in(scratch);
      for (Index i = 0; i < level.axis.to; ++i, offsets += level.taps, weights += level.taps) {
        sampling_.weigh(level.axis, i, offsets, weights);
        if (offsets[0] == Sampling::outside) continue;
        for (Index tap = 0; tap < level.taps; ++tap) offsets[tap] *= level.in_slice;
      }
    }
    const Level& top = levels_.front();
    pool.run_ranges(top.outer * top.axis.to, top.taps * std::max(top.in_slice, top.out_slice),
                    [&](Index begin, Index end, int worker) {
                      resize(top, in, out, begin, end, scratch, worker);
                    });
  }

 private:
  /// An axis that changes, with the unchanged ones just before it.
  struct Level {
    ResizedAxis axis;
    Index outer;
    Index taps;
    Index in_slice;  // Elements at one position of the axis
    Index out_slice;
    ScratchLayout::Array<Index> offsets;
    ScratchLayout::Array<T> weights;
    std::vector<ScratchLayout::Array<T>> buffers;  // One for each worker
  };

  /// Computes slices `begin` to `end` of a level's `outer * axis.to`.
  void resize(const Level& level, const T* in, T* out, Index begin, Index end, std::byte* scratch,
              int worker) const {
    const bool innermost = &level == &levels_.back();
    const Index size = level.axis.to;
    const Index taps = level.taps;
    while (begin < end) {
      const Index first = begin % size;
      const Index count = std::min(size - first, end - begin);
      const T* x = in + begin / size * level.axis.from * level.in_slice;
      T* y = out + begin * level.out_slice;
      const Index* offsets = level.offsets.in(scratch) + first * taps;
      const T* weights = level.weights.in(scratch) + first * taps;
      begin += count;
      if (innermost && level.in_slice == 1) {
        const auto line = taps == 2 ? resize_line<T, 2> : resize_line<T, 0>;
        line(x, offsets, weights, taps, fill_, y, count);
        continue;
      }
      for (Index i = 0; i < count; ++i, offsets += taps, weights += taps, y += level.out_slice) {
        if (offsets[0] < 0) {
          std::fill_n(y, level.out_slice, fill_);
        } else if (innermost) {
          blend(x, offsets, weights, taps, y, level.in_slice);
        } else {
          // Growing one axis and shrinking the next takes far more work than either tensor's size.
          if (level.in_slice >= long_slice) check_interrupt();
          T* buffer = level.buffers[worker].in(scratch);
          blend(x, offsets, weights, taps, buffer, level.in_slice);
          const Level& next = *(&level + 1);
          resize(next, buffer, y, 0, next.outer * next.axis.to, scratch, worker);
        }
      }
    }
  }

  void blend(const T* in, const Index* offsets, const T* weights, Index taps, T* out,
             Index count) const {
    if constexpr (std::is_same_v<T, float>) {
      if (count >= short_slice) return kernels_->blend(in, offsets, weights, taps, out, count);
    }
    for (Index i = 0; i < count; ++i) out[i] = weighted_sum(in + i, offsets, weights, taps);
  }

  const KernelSet* kernels_;
  Sampling sampling_;
  T fill_;
  std::vector<Level> levels_;
};

/// Integers are blended as float64, and rounded to the nearest.
Kernel blend_integers(const ops::Resize& op, Binding& io, const Axes& all) {
  Interpolator<double> blender(op, io, all);
  const Index in_size = io.size(0);
  const Index out_size = io.out_size();
  const Index place = io.scratch((in_size + out_size) * Index{sizeof(double)});
  return [blender = std::move(blender), in_size, out_size, place,
          dtype = io.dtype(0)](const Frame& f) {
    auto* in = f.scratch<double>(place);
    double* out = in + in_size;
    convert(dtype, f.in(0), DType::f64, in, in_size);
    blender.run(f.pool, in, out, f.scratch());
    for (Index i = 0; i < out_size; ++i) out[i] = std::rint(out[i]);
    convert(DType::f64, out, dtype, f.out(), out_size);
  };
}

Kernel bind(const ops::Resize& op, Binding& io) {
  if (io.out_size() == 0) return io.view();
  Axes all = op.resized_axes(io, io.out_shape());
  if (std::ranges::none_of(all, &ResizedAxis::changes)) return io.view();
  if (op.sampling.filter == Sampling::Filter::nearest) return nearest(op, io, std::move(all));
  if (is_integer(io.dtype(0))) return blend_integers(op, io, all);
  return visit_float(io.dtype(0), [&]<class T>(T) -> Kernel {
    return [blender = Interpolator<T>(op, io, all)](const Frame& f) {
      blender.run(f.pool, f.in<T>(0), f.out<T>(), f.scratch());
    };
  });
}

}  // namespace

Binders resize_binders() { return {binder<ops::Resize, bind>()}; }

}  // namespace skerry::cpu
