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

/// The inverse is the forward transform between two conjugations.
template <class T>
void transform_signal(const ops::Transforms& t, const Frame& f, const Fourier& fourier, Index fiber,
                      Complex* z) {
  const T* in = f.in<T>(0) + t.start(fiber);
  const double sign = t.inverse ? -1 : 1;
  std::fill(z + t.points, z + t.length, Complex());
  for (Index i = 0; i < t.points; ++i) {
    const double weight = t.windowed ? f.in<T>(2)[i] : 1;
    z[i] = {weight * in[i * t.step], t.parts == 2 ? sign * weight * in[i * t.step + 1] : 0};
    if (t.real_output && i > 0 && 2 * i < t.length) z[t.length - i] = z[i].conjugate();
  }
  fourier.run(z);
  const double scale = t.inverse ? 1 / static_cast<double>(t.length) : 1;
  for (Index i = 0, at = t.out.start(fiber); i < t.out.size; ++i, at += t.out.inner) {
    f.out<T>()[t.real_output ? at : 2 * at] = static_cast<T>(scale * z[i].re);
    if (!t.real_output) f.out<T>()[2 * at + 1] = static_cast<T>(sign * scale * z[i].im);
  }
}

Kernel transform_kernel(Binding& io, const ops::Transforms& transforms) {
  if (io.out_size() == 0) return {};
  io.describe("fft");
  Fourier fourier(transforms.length);
  // A single signal may be very long, so it gets one buffer and not one for each thread.
  const bool alone = transforms.out.count() == 1;
  io.scratch((alone ? 1 : io.threads()) * fourier.buffer_size() * Index{sizeof(Complex)});
  return
      [t = transforms, fourier = std::move(fourier), alone, dtype = io.dtype(0)](const Frame& f) {
        f.pool.run_ranges(t.out.count(), 32 * t.length, [&](Index begin, Index end, int worker) {
          Complex* z = f.scratch<Complex>() + (alone ? 0 : worker * fourier.buffer_size());
          for (Index fiber = begin; fiber < end; ++fiber) {
            visit_float(dtype, [&]<class T>(T) { transform_signal<T>(t, f, fourier, fiber, z); });
          }
        });
      };
}

Kernel bind(const ops::DFT& op, Binding& io) {
  return transform_kernel(io, op.transforms(io, io.out_shape()));
}

Kernel bind(const ops::STFT& op, Binding& io) {
  return transform_kernel(io, op.transforms(io, io.out_shape()));
}

}  // namespace

Binders spectra_binders() { return {binder<ops::DFT, bind>(), binder<ops::STFT, bind>()}; }

}  // namespace skerry::cpu
