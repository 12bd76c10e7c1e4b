// Neighbouring reduced axes are merged first. If one is left, float32 goes to the vector kernels,
// by rows or by columns; all else is a plain loop in a wide type. No sum is ever split among
// threads, because the order of its roundings would then depend on their number.

#include "backends/cpu/tensor/reducer.h"

#include <algorithm>
#include <limits>

#include "backends/cpu/schedule/tiling.h"
#include "core/base/math/combine.h"

namespace skerry::cpu {
namespace {

template <class T>
using Wide =
    std::conditional_t<std::is_floating_point_v<T>, double,
                       std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>>;

template <class T>
Wide<T> identity_of(Reduction reduction) {
  using Limits = std::numeric_limits<T>;
  switch (reduction) {
    case Reduction::product: return 1;
    case Reduction::maximum: return Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
    case Reduction::minimum: return Limits::has_infinity ? Limits::infinity() : Limits::max();
    default: return 0;
  }
}

template <class T>
Wide<T> accumulate(Reduction reduction, Wide<T> total, const T* in, Index count, Index stride) {
  using enum Arithmetic;
  const auto over_run = [&](auto f) {
    for (Index i = 0; i < count; ++i) total = f(Wide<T>{in[i * stride]}, total);
    return total;
  };
  switch (reduction) {
    case Reduction::product:
      return over_run([](auto x, auto t) { return combine(multiply, t, x); });
    case Reduction::maximum: return over_run([](auto x, auto t) { return combine(maximum, x, t); });
    case Reduction::minimum: return over_run([](auto x, auto t) { return combine(minimum, x, t); });
    default: return over_run([](auto x, auto t) { return combine(add, t, x); });
  }
}

}  // namespace

Reducer::Reducer(const KernelSet& kernels, Reduction reduction, DType dtype, const Shape& shape,
                 std::bitset<max_rank> reduced)
    : kernels_(&kernels), reduction_(reduction), dtype_(dtype) {
  Index stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    std::vector<Axis>& axes = reduced[axis] ? reduced_ : kept_;
    if (!axes.empty() && axes.back().size * axes.back().stride == stride) {
      axes.back().size *= shape[axis];
    } else {
      axes.push_back({shape[axis], stride});
    }
    (reduced[axis] ? terms_ : outputs_) *= shape[axis];
    stride *= shape[axis];
  }
  if (reduced_.empty()) reduced_.push_back({1, 1});
  if (dtype == DType::f32 && stride > 0 && reduction != Reduction::product) {
    vector_op_ = reduction == Reduction::mean ? Reduction::sum : reduction;
  }
}

Index Reducer::offset_of(std::span<const Axis> axes, Index position) {
  Index offset = 0;
  for (const Axis& axis : axes) {
    offset += position % axis.size * axis.stride;
    position /= axis.size;
  }
  return offset;
}

void Reducer::run_vectorised(ThreadPool& pool, const float* in, float* out) const {
  const Reduction op = *vector_op_;
  const float scale = reduction_ == Reduction::mean ? 1 / static_cast<float>(terms_) : 1;
  const Index inner = reduced_[0].stride;
  if (inner == 1) {
    return pool.run_ranges(outputs_, terms_, [&](Index begin, Index end, int) {
      kernels_->reduce_rows(op, {in + begin * terms_, terms_}, out + begin, end - begin, terms_,
                            scale);
    });
  }
  // Pieces of a fixed width put each column in the same lane whatever the number of threads.
  constexpr Index piece = 256;
  const Index pieces = divide_up(inner, piece);
  const Index cost = terms_ * std::min(inner, piece);
  parallel_for(pool, outputs_ / inner * pieces, cost, [&](Index task) {
    const Index start = task / pieces * inner;
    const Index column = task % pieces * piece;
    kernels_->reduce_columns(op, {in + start * terms_ + column, inner}, out + start + column,
                             terms_, std::min(piece, inner - column), scale);
  });
}

template <class T>
T Reducer::reduce_one(const T* in) const {
  Wide<T> total = identity_of<T>(reduction_);
  if (dtype_ == DType::boolean && reduction_ == Reduction::minimum) total = 1;
  const auto [count, stride] = reduced_[0];
  for (Index run = 0; run * count < terms_; ++run) {
    const T* start = in + offset_of(std::span(reduced_).subspan(1), run);
    if constexpr (std::is_same_v<T, float>) {
      if (vector_op_ && stride == 1 && count >= kernels_->lanes) {
        float part = 0;
        kernels_->reduce_rows(*vector_op_, {start, count}, &part, 1, count, 1);
        total = accumulate(reduction_, total, &part, 1, 1);
        continue;
      }
    }
    total = accumulate(reduction_, total, start, count, stride);
  }
  if (reduction_ == Reduction::mean && (terms_ > 0 || std::is_floating_point_v<T>)) {
    total /= static_cast<Wide<T>>(terms_);
  }
  return static_cast<T>(total);
}

void Reducer::run(ThreadPool& pool, const std::byte* in, std::byte* out) const {
  if (vectorised()) {
    return run_vectorised(pool, reinterpret_cast<const float*>(in), reinterpret_cast<float*>(out));
  }
  visit_number(dtype_ == DType::boolean ? DType::u8 : dtype_, [&]<class T>(T) {
    const T* x = reinterpret_cast<const T*>(in);
    T* y = reinterpret_cast<T*>(out);
    parallel_for(pool, outputs_, 4 * terms_,
                 [&](Index i) { y[i] = reduce_one(x + offset_of(kept_, i)); });
  });
}

}  // namespace skerry::cpu
