// Kernels that gather and scatter by a tensor of indices.

#include <array>
#include <cstring>

#include "backends/cpu/bind/binders.h"
#include "core/base/geometry/strides.h"
#include "core/base/math/combine.h"
#include "core/ops/tensor/indexing.h"

namespace skerry::cpu {
namespace {

using Merge = ops::Scatter::Merge;

/// Maps each item of the indices, which is one index or one tuple, to a run of elements of the
/// data.
class Addresses {
 public:
  Addresses(const ops::Indexed& op, const Binding& io) : runs_(op.runs(io)), dtype_(io.dtype(1)) {}

  Index items() const { return element_count(runs_.items); }
  Index run() const { return runs_.length; }

  /// Calls `visitor(first, offsets)` with where the runs of some items start, for items `begin` to
  /// `end` in order. Throws if an index is out of range.
  void visit(const std::byte* indices, Index begin, Index end,
             FunctionRef<void(Index, std::span<const Index>)> visitor) const {
    if (begin == end) return;
    const auto& [shape, strides, tuple, length] = runs_;
    const int rank = static_cast<int>(shape.size());
    std::array<Index, max_rank> position{};
    Index base = 0;
    Index rest = begin;
    for (int axis = rank - 1; axis >= 0; rest /= shape[axis--]) {
      position[axis] = rest % shape[axis];
      base += position[axis] * strides[axis];
    }

    const auto index_at = [&](Index i) -> Index {
      return dtype_ == DType::i64 ? reinterpret_cast<const Index*>(indices)[i]
                                  : reinterpret_cast<const std::int32_t*>(indices)[i];
    };
    Index next = begin * std::ssize(tuple);
    std::array<Index, 256> buffer;
    for (Index first = begin; first < end; first += std::ssize(buffer)) {
      const auto offsets = std::span(buffer).first(std::min(end - first, std::ssize(buffer)));
      for (Index& offset : offsets) {
        offset = base;
        for (const auto& [size, stride] : tuple) {
          offset += checked_position(index_at(next++), size) * stride;
        }
        for (int axis = rank - 1; axis >= 0; --axis) {
          base += strides[axis];
          if (++position[axis] < shape[axis]) break;
          base -= shape[axis] * strides[axis];
          position[axis] = 0;
        }
      }
      visitor(first, offsets);
    }
  }

 private:
  ops::Indexed::Runs runs_;
  DType dtype_;
};

/// Copies runs between the data, where they start at `offsets`, and a dense list of them.
void move_runs(DType dtype, Index run, bool gathers, std::span<const Index> offsets,
               const std::byte* in, std::byte* out) {
  visit_width(dtype, [&]<class T>(T) {
    for (Index i = 0; i < std::ssize(offsets); ++i) {
      const T* from = reinterpret_cast<const T*>(in) + (gathers ? offsets[i] : i * run);
      T* to = reinterpret_cast<T*>(out) + (gathers ? i * run : offsets[i]);
      if (run == 1) {
        *to = *from;
      } else {
        std::copy_n(from, run, to);
      }
    }
  });
}

Kernel bind(const ops::IndexedGather& op, Binding& io) {
  return [a = Addresses(op, io), dtype = io.dtype(0)](const Frame& f) {
    f.pool.run_ranges(a.items(), a.run() + 4, [&](Index begin, Index end, int) {
      a.visit(f.in(1), begin, end, [&](Index first, std::span<const Index> offsets) {
        move_runs(dtype, a.run(), true, offsets, f.in(0),
                  f.out() + first * a.run() * size_of(dtype));
      });
    });
  };
}

template <class T>
T merged(Merge merge, T held, T update) {
  if (merge == Merge::add) return combine(Arithmetic::add, held, update);
  if (merge == Merge::mul) return combine(Arithmetic::multiply, held, update);
  return combine(merge == Merge::max ? Arithmetic::maximum : Arithmetic::minimum, update, held);
}

/// A sum that cannot overflow.
template <class T>
struct RunningMean {
  std::conditional_t<std::is_floating_point_v<T>, long double, __int128_t> sum;
  Index count;

  /// Integers round down.
  T mean() const {
    const auto quotient = sum / count;
    return static_cast<T>(std::is_integral_v<T> && quotient * count > sum ? quotient - 1
                                                                          : quotient);
  }
};

/// Merges the updates into the output, which has `size` elements.
template <class T>
void merge_updates(const Frame& f, const Addresses& a, Merge merge, Index size) {
  T* out = f.out<T>();
  RunningMean<T>* means = merge == Merge::mean ? f.scratch<RunningMean<T>>() : nullptr;
  for (Index i = 0; means != nullptr && i < size; ++i) means[i] = {out[i], 1};
  a.visit(f.in(1), 0, a.items(), [&](Index first, std::span<const Index> offsets) {
    const T* update = f.in<T>(2) + first * a.run();
    for (const Index offset : offsets) {
      for (Index i = offset; i < offset + a.run(); ++i, ++update) {
        if (means == nullptr) {
          out[i] = merged(merge, out[i], *update);
        } else {
          means[i] = {means[i].sum + *update, means[i].count + 1};
        }
      }
    }
  });
  for (Index i = 0; means != nullptr && i < size; ++i) out[i] = means[i].mean();
}

/// One thread applies all updates, to keep their order.
Kernel bind(const ops::Scatter& op, Binding& io) {
  const DType dtype = io.dtype(0) == DType::boolean ? DType::u8 : io.dtype(0);
  const Merge merge = op.merge_for(io.dtype(0));
  if (merge == Merge::mean) io.scratch(io.out_size() * Index{sizeof(RunningMean<Index>)});
  static_assert(sizeof(RunningMean<double>) <= sizeof(RunningMean<Index>));
  io.allow_overwrite(0);
  return [a = Addresses(op, io), dtype, merge, size = io.out_size()](const Frame& f) {
    if (f.out() != f.in(0)) std::memcpy(f.out(), f.in(0), size * size_of(dtype));
    if (merge != Merge::none)
      return visit_number(dtype, [&]<class T>(T) { merge_updates<T>(f, a, merge, size); });
    a.visit(f.in(1), 0, a.items(), [&](Index first, std::span<const Index> offsets) {
      move_runs(dtype, a.run(), false, offsets, f.in(2) + first * a.run() * size_of(dtype),
                f.out());
    });
  };
}

}  // namespace

Binders indexing_binders() {
  return {binder<ops::IndexedGather, bind>(), binder<ops::Scatter, bind>()};
}

}  // namespace skerry::cpu
