// Fourier transforms, computed in float64. A signal's last axis holds its real part, and
// perhaps its imaginary part.

#include <algorithm>

#include "backends/cpu/plain/fourier.h"
#include "backends/cpu/plain/indexing.h"
#include "core/ops/checks.h"
#include "core/ops/table.h"

namespace skerry::ops {
namespace {

using cpu::Complex;
using cpu::Fourier;

void check_signal(Dim parts, Dim length, bool must_be_real) {
  require(!parts.known() || parts == 1 || parts == 2,
          "the last axis should have 1 or 2 elements: the real and the imaginary part");
  require(!must_be_real || parts != 2, "a one-sided transform needs a real signal");
  require(length.value_or(1) >= 1 && length.value_or(1) <= Fourier::longest,
          "the transform's length should be from 1 to {}, but is {}", Fourier::longest, length);
}

/// Where the signals lie in input 0, and what to make of each.
struct Transforms {
  Index length;
  Index points;  ///< Those after are zero
  Index parts;
  Index step;                         ///< Between points, in numbers
  std::function<Index(Index)> start;  ///< Of each signal, in numbers
  Lanes out;                          ///< In points
  bool inverse = false;
  bool real_output = false;  ///< The signal is the first half of a symmetric one
  bool windowed = false;     ///< By input 2

  /// The inverse is the forward transform between two conjugations.
  template <class T>
  void run(const Frame& f, const Fourier& fourier, Index lane, Complex* z) const {
    const T* in = f.in<T>(0) + start(lane);
    const double sign = inverse ? -1 : 1;
    std::fill(z + points, z + length, Complex());
    for (Index i = 0; i < points; ++i) {
      const double weight = windowed ? f.in<T>(2)[i] : 1;
      z[i] = {weight * in[i * step], parts == 2 ? sign * weight * in[i * step + 1] : 0};
      if (real_output && i > 0 && 2 * i < length) z[length - i] = z[i].conjugate();
    }
    fourier.run(z);
    const double scale = inverse ? 1 / static_cast<double>(length) : 1;
    for (Index i = 0, at = out.start(lane); i < out.size; ++i, at += out.inner) {
      f.out<T>()[real_output ? at : 2 * at] = static_cast<T>(scale * z[i].re);
      if (!real_output) f.out<T>()[2 * at + 1] = static_cast<T>(sign * scale * z[i].im);
    }
  }
};

Kernel transform_kernel(Binding& io, Transforms transforms) {
  if (io.out_size() == 0) return {};
  io.describe("fft");
  Fourier fourier(transforms.length);
  // A lone signal may be very long, and so gets one room, not one for each thread.
  const bool alone = transforms.out.count() == 1;
  io.scratch((alone ? 1 : io.threads()) * fourier.room() * Index{sizeof(Complex)});
  return [t = std::move(transforms), fourier = std::move(fourier), alone,
          dtype = io.dtype(0)](const Frame& f) {
    f.pool.run_ranges(t.out.count(), 32 * t.length, [&](Index begin, Index end, int worker) {
      Complex* z = f.scratch<Complex>() + (alone ? 0 : worker * fourier.room());
      for (Index lane = begin; lane < end; ++lane) {
        visit_float(dtype, [&]<class T>(T) { t.run<T>(f, fourier, lane, z); });
      }
    });
  };
}

struct DFT final : Operator {
  bool inverse;
  bool one_sided;
  Index default_axis;

  explicit DFT(const Node& node)
      : inverse(node.attributes.flag("inverse")),
        one_sided(node.attributes.flag("onesided")),
        default_axis(node.opset < 20 ? node.attributes.integer("axis", 1) : -2) {}

  /// Only checks the form: the older one has another default, which the constructor keeps.
  static Vars upgrade(Expansion& io) {
    return io.node().opset < 20 ? Vars() : attributes_to_inputs(io, 20, 2, {"axis"});
  }

  int axis(const Operands& io) const {
    const int along = normalize_axis(io.has(2) ? io.integer(2) : default_axis, io.rank(0));
    require(along < io.rank(0) - 1, "the last axis holds a number's parts, and is no signal");
    return along;
  }

  Dim length(const Operands& io) const {
    const Dim size = io.dims(0)[axis(io)];
    return io.has(1) ? count_in(io, 1) : inverse && one_sided ? (size - 1) * 2 : size;
  }

  void infer(Inference& io) const override {
    io.set_dtype(0, float_dtype(io, 0, 0));
    io.set(0, io.dtype(0), Dims(io.rank(0)));
    const Dim n = length(io);
    Dims y = io.dims(0);
    check_signal(y.back(), n, one_sided && !inverse);
    y[axis(io)] = one_sided && !inverse ? n / 2 + 1 : n;
    y.back() = one_sided && inverse ? 1 : 2;
    io.set(0, io.dtype(0), std::move(y));
  }

  Kernel prepare(Binding& io) const override {
    const Shape shape = io.shape(0);
    const Index parts = shape.back();
    const Lanes x = lanes_along({shape.begin(), shape.end() - 1}, axis(io));
    const Index n = length(io).value();
    const bool real_output = one_sided && inverse;
    return transform_kernel(io, {.length = n,
                                 .points = std::min(x.size, real_output ? n / 2 + 1 : n),
                                 .parts = parts,
                                 .step = x.inner * parts,
                                 .start = [x, parts](Index lane) { return x.start(lane) * parts; },
                                 .out = {x.outer, io.out_shape()[axis(io)], x.inner},
                                 .inverse = inverse,
                                 .real_output = real_output});
  }
};

struct STFT final : Operator {
  bool one_sided;

  explicit STFT(const Attributes& a) : one_sided(a.flag("onesided", true)) {}

  /// PyTorch leaves out the last axis of a real signal.
  static Dims signal(const Operands& io) {
    return io.rank(0) == 2 ? Dims{io.dims(0)[0], io.dims(0)[1], 1} : io.dims(0, 3);
  }

  static Dim length(const Operands& io) {
    return io.has(3) ? count_in(io, 3) : io.has(2) ? io.dims(2, 1)[0] : signal(io)[1];
  }

  void infer(Inference& io) const override {
    const DType dtype = float_dtype(io, 0, 0);
    io.set(0, dtype, Dims(4));
    const Dims x = signal(io);
    const Dim n = length(io);
    const Dim hop = count_in(io, 1);
    check_signal(x[2], n, one_sided);
    require(hop != 0, "the step between frames should be positive");
    require((x[1] - n).value_or(0) >= 0, "a frame has {} samples, but the signal only {}", n, x[1]);
    io.set(0, dtype, {x[0], (x[1] - n) / hop + 1, one_sided ? n / 2 + 1 : n, 2});
    require_dims(io, 2, {n});
    require(!io.has(2) || io.dtype(2) == dtype, "the window should be {}", dtype);
  }

  Kernel prepare(Binding& io) const override {
    const Shape x = to_shape(signal(io));
    const Shape y = io.out_shape();
    const auto start = [x, frames = y[1], hop = io.integer(1)](Index i) {
      return (i / frames * x[1] + i % frames * hop) * x[2];
    };
    return transform_kernel(io, {.length = length(io).value(),
                                 .points = length(io).value(),
                                 .parts = x[2],
                                 .step = x[2],
                                 .start = start,
                                 .out = {y[0] * y[1], y[2], 1},
                                 .windowed = io.has(2)});
  }
};

}  // namespace

Table spectra_table() {
  return {
      define<DFT>("DFT", {1, 3}),
      define<STFT>("STFT", {2, 4}),
  };
}

}  // namespace skerry::ops
