// Blending all axes at once costs the product of their taps for each output. Resizing is separable,
// so the axes are done in turn, for the sum of their taps, a slice at a time through a buffer of
// each thread. The tables of taps are in scratch memory, since cached plans must stay small.

#include "backends/cpu/tensor/interpolator.h"

#include <algorithm>

#include "core/base/interrupt.h"

namespace skerry::cpu {
namespace {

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

}  // namespace

template <class T>
Interpolator<T>::Interpolator(const KernelSet& kernels, const Sampling& sampling,
                              std::span<const ResizedAxis> axes, T fill, int threads)
    : kernels_(&kernels), sampling_(sampling), fill_(fill) {
  Index outer = 1;
  for (const ResizedAxis& axis : axes) {
    for (Level& level : levels_) {
      level.in_slice *= axis.from;
      level.out_slice *= axis.to;
    }
    if (axis.changes()) levels_.push_back({axis, outer, sampling.taps(axis), 1, 1});
    outer = axis.changes() ? 1 : outer * axis.from;
  }

  for (Level& level : levels_) {
    level.offsets = layout_.add<Index>(level.axis.to * level.taps);
    level.weights = layout_.add<T>(level.axis.to * level.taps);
    if (&level == &levels_.back()) break;
    for (int i = 0; i < threads; ++i) level.buffers.push_back(layout_.add<T>(level.in_slice));
  }
}

template <class T>
void Interpolator<T>::blend(const T* in, const Index* offsets, const T* weights, Index taps, T* out,
                            Index count) const {
  if constexpr (std::is_same_v<T, float>) {
    if (count >= short_slice) return kernels_->blend(in, offsets, weights, taps, out, count);
  }
  for (Index i = 0; i < count; ++i) out[i] = weighted_sum(in + i, offsets, weights, taps);
}

template <class T>
void Interpolator<T>::resize(const Level& level, const T* in, T* out, Index begin, Index end,
                             std::byte* scratch, int worker) const {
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

template <class T>
void Interpolator<T>::run(ThreadPool& pool, const T* in, T* out, std::byte* scratch) const {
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

template class Interpolator<float>;
template class Interpolator<double>;

}  // namespace skerry::cpu
