#pragma once

#include <vector>

#include "core/base/shape.h"

namespace skerry::cpu {

/// Unlike `std::complex`, it multiplies without a library call to treat infinities.
struct Complex {
  double re = 0;
  double im = 0;

  Complex conjugate() const { return {re, -im}; }
  Complex operator+(Complex z) const { return {re + z.re, im + z.im}; }
  Complex operator-(Complex z) const { return {re - z.re, im - z.im}; }
  Complex operator*(Complex z) const { return {re * z.re - im * z.im, re * z.im + im * z.re}; }
};

/// The forward discrete Fourier transform of one length, in O(n log n) for any length.
class Fourier {
 public:
  /// `length` is positive. The tables take up to 160 bytes a point.
  explicit Fourier(Index length);

  /// The elements of `data` that `run` needs.
  Index buffer_size() const { return 2 * std::ssize(roots_); }

  /// Transforms the start of `data`, in place.
  void run(Complex* data) const;

 private:
  /// Transforms as many elements as there are roots, and uses as many after them.
  void run_stages(Complex* data) const;

  std::vector<Index> radices_;
  std::vector<Complex> roots_;

  // A length with a large prime factor becomes a longer convolution, by Bluestein's method.
  std::vector<Complex> chirp_;
  std::vector<Complex> filter_;
};

}  // namespace skerry::cpu
