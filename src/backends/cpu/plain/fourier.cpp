// A fast Fourier transform of any length. Lengths with small prime factors use mixed-radix stages
// in Stockham's order. Others become a convolution of a power-of-two length, by Bluestein's method.
// The chirp's angle is reduced modulo 2n in integers, since k * k in floats would lose the phase.

#include "backends/cpu/plain/fourier.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

namespace skerry::cpu {
namespace {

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

}  // namespace

Fourier::Fourier(Index length) {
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

// Stockham's order, which needs no final permutation.
void Fourier::run_stages(Complex* data) const {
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

void Fourier::run(Complex* data) const {
  if (chirp_.empty()) return run_stages(data);
  const Index length = std::ssize(chirp_);
  const Index n = std::ssize(roots_);
  for (Index k = 0; k < n; ++k) data[k] = k < length ? data[k] * chirp_[k] : Complex();
  run_stages(data);
  for (Index k = 0; k < n; ++k) data[k] = (data[k] * filter_[k]).conjugate();
  run_stages(data);
  for (Index k = 0; k < length; ++k) data[k] = data[k].conjugate() * chirp_[k];
}

}  // namespace skerry::cpu
