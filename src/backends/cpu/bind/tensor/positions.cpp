// Kernels that put elements in place by a rule: triangles, one-hot codes, steps in time and
// windows.

#include <cstring>

#include "backends/cpu/bind/binders.h"
#include "core/base/geometry/strides.h"
#include "core/base/math/combine.h"
#include "core/ops/tensor/indexing.h"

namespace skerry::cpu {
namespace {

/// Element `i` of an optional input of integers, or 0.
Index integer_at(const std::byte* in, DType dtype, Index i) {
  Index value = 0;
  if (in != nullptr) convert(dtype, in + i * size_of(dtype), DType::i64, &value, 1);
  return value;
}

DType optional_dtype(const Binding& io, int i) { return io.has(i) ? io.dtype(i) : DType::i64; }

Kernel bind(const ops::Trilu& op, Binding& io) {
  return [&op, x = fibers_along(io.shape(0), io.rank(0) - 2), width = size_of(io.dtype(0)),
          k_type = optional_dtype(io, 1)](const Frame& f) {
    const Index k = std::clamp(integer_at(f.in(1), k_type, 0), -x.size, x.inner);
    parallel_for(f.pool, x.outer * x.size, x.inner, [&](Index row) {
      const Index edge = std::clamp<Index>(row % x.size + k + (op.upper ? 0 : 1), 0, x.inner);
      const Index kept = (row * x.inner + (op.upper ? edge : 0)) * width;
      std::memset(f.out() + row * x.inner * width, 0, x.inner * width);
      std::memcpy(f.out() + kept, f.in(0) + kept, (op.upper ? x.inner - edge : edge) * width);
    });
  };
}

Kernel bind(const ops::OneHot& op, Binding& io) {
  const Fibers y = fibers_along(io.out_shape(), ops::normalize_axis(op.axis, io.rank(0) + 1));
  io.scratch(y.count() * Index{sizeof(Index)});
  return [&op, y, index_type = io.dtype(0), dtype = io.dtype(2)](const Frame& f) {
    auto* indices = f.scratch<Index>();
    convert(index_type, f.in(0), DType::i64, indices, y.count());
    visit_width(dtype, [&]<class T>(T) {
      std::fill_n(f.out<T>(), y.count() * y.size, f.in<T>(2)[0]);
      for (Index fiber = 0; fiber < y.count(); ++fiber) {
        const bool from_end = op.wraps && indices[fiber] < 0 && index_type != DType::u64;
        const Index i = indices[fiber] + (from_end ? y.size : 0);
        if (i >= 0 && i < y.size) f.out<T>()[y.start(fiber) + i * y.inner] = f.in<T>(2)[1];
      }
    });
  };
}

Kernel bind(const ops::ReverseSequence& op, Binding& io) {
  const Shape x = io.shape(0);
  Shape bytes = strides_of(x);
  for (Index& stride : bytes) stride *= size_of(io.dtype(0));
  return [x, bytes, batch = op.batch_axis, time = 1 - op.batch_axis,
          length_type = io.dtype(1)](const Frame& f) {
    for (Index b = 0; b < x[batch]; ++b) {
      const Index length = integer_at(f.in(1), length_type, b);
      ops::ReverseSequence::check_length(length, x[time]);
      const auto at = [&](Index t) { return b * bytes[batch] + t * bytes[time]; };
      for (Index t = 0; t < x[time]; ++t) {
        std::memcpy(f.out() + at(t), f.in(0) + at(t < length ? length - 1 - t : t), bytes[1]);
      }
    }
  };
}

Kernel bind(const ops::TensorScatter& op, Binding& io) {
  const int along = ops::normalize_axis(op.axis, io.rank(0));
  const Fibers cache = fibers_along(io.shape(0), along);
  io.allow_overwrite(0);
  return [&op, cache, batch = io.shape(0)[0], steps = io.shape(1)[along],
          row = cache.inner * size_of(io.dtype(0)),
          start_type = optional_dtype(io, 2)](const Frame& f) {
    if (f.out() != f.in(0)) std::memcpy(f.out(), f.in(0), cache.outer * cache.size * row);
    for (Index i = 0; i < cache.outer; ++i) {
      Index start = integer_at(f.in(2), start_type, i / (cache.outer / batch));
      if (op.circular) start = start % cache.size + cache.size;
      if (!op.circular) op.check_start(start, steps, cache.size);
      for (Index t = 0; t < steps; ++t) {
        std::memcpy(f.out() + (i * cache.size + (start + t) % cache.size) * row,
                    f.in(1) + (i * steps + t) * row, row);
      }
    }
  };
}

Kernel bind(const ops::Col2Im& op, Binding& io) {
  const Shape y = io.out_shape();
  return [window = op.window.window(io.elements(1), io.elements(2)), planes = y[0] * y[1],
          blocks = io.shape(0)[2], dtype = io.dtype(0)](const Frame& f) {
    const Index pixels = volume(window, &WindowAxis::size);
    const Index terms = volume(window, &WindowAxis::kernel) * blocks;
    using Add = void (*)(const Frame&, Index, Index);
    const Add add = visit_number(dtype, []<class T>(T) -> Add {
      return [](const Frame& g, Index from, Index to) {
        g.out<T>()[to] = combine(Arithmetic::add, g.out<T>()[to], g.in<T>(0)[from]);
      };
    });
    std::memset(f.out(), 0, planes * pixels * size_of(dtype));
    parallel_for(f.pool, planes, 8 * terms, [&](Index plane) {
      for (Index block = 0; block < blocks; ++block) {
        for_taps(window, block, [&](Index tap, Index pixel) {
          add(f, plane * terms + tap * blocks + block, plane * pixels + pixel);
        });
      }
    });
  };
}

Kernel bind(const ops::MaxUnpool& /*op*/, Binding& io) {
  return [count = io.size(0), size = io.out_size(), width = size_of(io.dtype(0))](const Frame& f) {
    std::memset(f.out(), 0, size * width);
    for (Index i = 0; i < count; ++i) {
      const Index to = f.in<Index>(1)[i];
      ops::MaxUnpool::check_index(to, size);
      std::memcpy(f.out() + to * width, f.in(0) + i * width, width);
    }
  };
}

}  // namespace

Binders positions_binders() {
  return {binder<ops::Trilu, bind>(),           binder<ops::OneHot, bind>(),
          binder<ops::ReverseSequence, bind>(), binder<ops::TensorScatter, bind>(),
          binder<ops::Col2Im, bind>(),          binder<ops::MaxUnpool, bind>()};
}

}  // namespace skerry::cpu
