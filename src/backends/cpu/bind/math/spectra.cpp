// Kernels for Fourier transforms, which compute in float64.

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <vector>

#include "backends/cpu/bind/binders.h"
#include "core/base/geometry/strides.h"
#include "core/ops/signal/spectra.h"

namespace skerry::cpu {
namespace {

/// Unlike `std::complex`, it multiplies without a library call to treat infinities.
struct Complex {
  double re = 0;
  double im = 0;

  Complex conjugate() const { return {re, -im}; }
  Complex operator+(Complex z) const { return {re + z.re, im + z.im}; }
  Complex operator-(Complex z) const { return {re - z.re, im - z.im}; }
  Complex operator*(Complex z) const { return {re * z.re - im * z.im, re * z.im + im * z.re}; }
};

/// exp(-2 pi i k / n)
Complex root(Index k, Index n) {
  const double angle = -2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(n);
  return {std::cos(angle), std::sin(angle)};
}

/// Splits `n` into small factors. False if a large one is left.
bool factorize(Index n, std::vector<Index>& radices) {
  radices.clear();
  for (const Index radix : {4, 2, 3, 5, 7, 11, 13}) {
    for (; n % radix == 0; n /= radix) radices.push_back(radix);
  }
  return n == 1;
}

/// The forward discrete Fourier transform of one length, in O(n log n) for any length.
///
/// Lengths with small prime factors use mixed-radix stages in Stockham's order. Others become a
/// convolution of a power-of-two length, by Bluestein's method. The chirp's angle is reduced modulo
/// 2n in integers, since k * k in floats would lose the phase.
class Fourier {
 public:
  /// `length` is positive. The tables take up to 160 bytes a point.
  explicit Fourier(Index length) {
    Index n = length;
    if (!factorize(n, radices_)) {
      n = static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(2 * length - 1)));
      factorize(n, radices_);
    }
    roots_.resize(n);
    for (Index k = 0; k < n; ++k) roots_[k] = root(k, n);
    if (n == length) return;

    chirp_.resize(length);
    std::vector<Complex> filter(buffer_size());
    for (Index k = 0; k < length; ++k) {
      chirp_[k] = root(k * k % (2 * length), 2 * length);
      filter[k] = filter[(n - k) % n] = chirp_[k].conjugate() * Complex{1 / static_cast<double>(n)};
    }
    run_stages(filter.data());
    filter_.assign(filter.begin(), filter.begin() + n);
  }

  /// The elements of `data` that `run` needs.
  Index buffer_size() const { return 2 * std::ssize(roots_); }

  /// Transforms the start of `data`, in place.
  void run(Complex* data) const {
    if (chirp_.empty()) return run_stages(data);
    const Index length = std::ssize(chirp_);
    const Index n = std::ssize(roots_);
    for (Index k = 0; k < n; ++k) data[k] = k < length ? data[k] * chirp_[k] : Complex();
    run_stages(data);
    for (Index k = 0; k < n; ++k) data[k] = (data[k] * filter_[k]).conjugate();
    run_stages(data);
    for (Index k = 0; k < length; ++k) data[k] = data[k].conjugate() * chirp_[k];
  }

 private:
  /// Transforms as many elements as there are roots, and uses as many after them. Stockham's order
  /// needs no final permutation.
  void run_stages(Complex* data) const {
    const Index n = std::ssize(roots_);
    Complex* from = data;
    Complex* to = data + n;
    Index stride = 1;
    for (const Index radix : radices_) {
      const Index gap = n / radix;
      for (Index p = 0; p < gap; p += stride) {
        for (Index q = 0; q < stride; ++q) {
          const Complex* x = from + p + q;
          const auto put = [&](Index k, Complex z) {
            to[radix * p + k * stride + q] = z * roots_[p * k];
          };
          if (radix == 4) {
            const Complex even = x[0] + x[2 * gap];
            const Complex odd = x[gap] + x[3 * gap];
            const Complex real = x[0] - x[2 * gap];
            const Complex turned = {x[gap].im - x[3 * gap].im, x[3 * gap].re - x[gap].re};
            put(0, even + odd);
            put(1, real + turned);
            put(2, even - odd);
            put(3, real - turned);
            continue;
          }
          for (Index k = 0; k < radix; ++k) {
            Complex sum = x[0];
            for (Index j = 1, turn = 0; j < radix; ++j) {
              turn += turn + k < radix ? k : k - radix;
              sum = sum + x[j * gap] * roots_[turn * gap];
            }
            put(k, sum);
          }
        }
      }
      std::swap(from, to);
      stride *= radix;
    }
    if (from != data) std::copy_n(from, n, data);
  }

  std::vector<Index> radices_;
  std::vector<Complex> roots_;

  // A length with a large prime factor becomes a longer convolution, by Bluestein's method.
  std::vector<Complex> chirp_;
  std::vector<Complex> filter_;
};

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
