// Kernels for Fourier transforms, which compute in float64.

#include "core/ops/signal/spectra.h"
#include "backends/cpu/bind/binders.h"
#include "backends/cpu/plain/fourier.h"
#include "core/base/geometry/strides.h"

namespace skerry::cpu {
namespace {

/// Where the signals lie in input 0, and what to make of each.
struct Transforms {
  Index length;
  Index points;  ///< Those after are zero
  Index parts;
  Index step;                         ///< Between points, in numbers
  std::function<Index(Index)> start;  ///< Of each signal, in numbers
  Fibers out;                         ///< In points
  bool inverse = false;
  bool real_output = false;  ///< The signal is the first half of a symmetric one
  bool windowed = false;     ///< By input 2

  /// The inverse is the forward transform between two conjugations.
  template <class T>
  void run(const Frame& f, const Fourier& fourier, Index fiber, Complex* z) const {
    const T* in = f.in<T>(0) + start(fiber);
    const double sign = inverse ? -1 : 1;
    std::fill(z + points, z + length, Complex());
    for (Index i = 0; i < points; ++i) {
      const double weight = windowed ? f.in<T>(2)[i] : 1;
      z[i] = {weight * in[i * step], parts == 2 ? sign * weight * in[i * step + 1] : 0};
      if (real_output && i > 0 && 2 * i < length) z[length - i] = z[i].conjugate();
    }
    fourier.run(z);
    const double scale = inverse ? 1 / static_cast<double>(length) : 1;
    for (Index i = 0, at = out.start(fiber); i < out.size; ++i, at += out.inner) {
      f.out<T>()[real_output ? at : 2 * at] = static_cast<T>(scale * z[i].re);
      if (!real_output) f.out<T>()[2 * at + 1] = static_cast<T>(sign * scale * z[i].im);
    }
  }
};

Kernel transform_kernel(Binding& io, Transforms transforms) {
  if (io.out_size() == 0) return {};
  io.describe("fft");
  Fourier fourier(transforms.length);
  // A single signal may be very long, so it gets one buffer and not one for each thread.
  const bool alone = transforms.out.count() == 1;
  io.scratch((alone ? 1 : io.threads()) * fourier.buffer_size() * Index{sizeof(Complex)});
  return [t = std::move(transforms), fourier = std::move(fourier), alone,
          dtype = io.dtype(0)](const Frame& f) {
    f.pool.run_ranges(t.out.count(), 32 * t.length, [&](Index begin, Index end, int worker) {
      Complex* z = f.scratch<Complex>() + (alone ? 0 : worker * fourier.buffer_size());
      for (Index fiber = begin; fiber < end; ++fiber) {
        visit_float(dtype, [&]<class T>(T) { t.run<T>(f, fourier, fiber, z); });
      }
    });
  };
}

Kernel bind(const ops::DFT& op, Binding& io) {
  const Shape shape = io.shape(0);
  const Index parts = shape.back();
  const Fibers x = fibers_along({shape.begin(), shape.end() - 1}, op.axis(io));
  const Index n = op.length(io).value();
  const bool real_output = op.one_sided && op.inverse;
  return transform_kernel(io, {.length = n,
                               .points = std::min(x.size, real_output ? n / 2 + 1 : n),
                               .parts = parts,
                               .step = x.inner * parts,
                               .start = [x, parts](Index fiber) { return x.start(fiber) * parts; },
                               .out = {x.outer, io.out_shape()[op.axis(io)], x.inner},
                               .inverse = op.inverse,
                               .real_output = real_output});
}

Kernel bind(const ops::STFT& op, Binding& io) {
  const Shape x = to_shape(op.signal(io));
  const Shape y = io.out_shape();
  const auto start = [x, frames = y[1], hop = io.integer(1)](Index i) {
    return (i / frames * x[1] + i % frames * hop) * x[2];
  };
  return transform_kernel(io, {.length = op.length(io).value(),
                               .points = op.length(io).value(),
                               .parts = x[2],
                               .step = x[2],
                               .start = start,
                               .out = {y[0] * y[1], y[2], 1},
                               .windowed = io.has(2)});
}

}  // namespace

Binders spectra_binders() { return {binder<ops::DFT, bind>(), binder<ops::STFT, bind>()}; }

}  // namespace skerry::cpu
