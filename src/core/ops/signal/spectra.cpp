// Fourier transforms, with their windows and filter banks. Those two depend only on a few numbers,
// so they expand to constants and need no kernel.

#include "core/ops/signal/spectra.h"
#include "core/base/convert.h"
#include "core/ops/table.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace skerry::ops {
namespace {

/// A kernel's tables take up to 160 bytes a point.
constexpr Index longest_transform = Index{1} << 23;

void check_signal(Dim parts, Dim length, bool must_be_real) {
  require(!parts.known() || parts == 1 || parts == 2,
          "the last axis should have 1 or 2 elements: the real and the imaginary part");
  require(!must_be_real || parts != 2, "a one-sided transform needs a real signal");
  require(length.value_or(1) >= 1 && length.value_or(1) <= longest_transform,
          "the transform's length should be from 1 to {}, but is {}", longest_transform, length);
}

DType output_dtype(const Operands& io) {
  const DType dtype = dtype_from_onnx(io.attributes.integer("output_datatype", 1));
  require(is_float(dtype) || is_integer(dtype), "the output should hold numbers, not {}", dtype);
  return dtype;
}

/// A sum of cosines. A symmetric window of one sample is its peak.
struct CosineWindow final : Operator {
  void infer(Inference& io) const override { io.set(0, output_dtype(io), {count_in(io, 0)}); }

  Vars expand(Expansion& io) const override {
    const Node& node = io.node();
    std::array<double, 3> terms = {0.5, 0.5, 0};
    if (node.op == Op::BlackmanWindow) terms = {0.42, 0.5, 0.08};
    if (node.op == Op::HammingWindow) {
      terms = {node.attributes.real("alpha", 0.54F), node.attributes.real("beta", 0.46F), 0};
      if (node.opset < 29) terms = {25.0 / 46, 21.0 / 46, 0};
    }
    Tensor y(DType::f64, {count_in(io, 0).value()});
    const double period = y.size() - (node.attributes.flag("periodic", true) ? 0 : 1);
    for (Index i = 0; double& value : y.values<double>()) {
      const double angle = std::numbers::pi * (period > 0 ? 2 * i++ / period : 1);
      value = terms[0] - terms[1] * std::cos(angle) + terms[2] * std::cos(2 * angle);
    }
    return {io.builder.constant(converted(y, output_dtype(io)))};
  }
};

/// Triangles whose corners are whole bins of the spectrum.
struct MelWeightMatrix final : Operator {
  static Dims dims(const Operands& io) { return {count_in(io, 1) / 2 + 1, count_in(io, 0)}; }

  void infer(Inference& io) const override {
    io.set(0, output_dtype(io), dims(io));
    require(count_in(io, 2) != 0, "the sample rate should be positive");
    require_one(io, 3);
    require_one(io, 4);
    require(is_float(io.common_dtype(3, 4)), "the frequencies should be floats");
  }

  Vars expand(Expansion& io) const override {
    Tensor y = Tensor::zeros(DType::f64, to_shape(dims(io)));
    const Index bands = y.shape()[1];
    // The mel scale's constant factor cancels.
    const double low = std::log1p(io.real(3) / 700);
    const double step = (std::log1p(io.real(4) / 700) - low) / static_cast<double>(bands + 2);
    const auto corner = [&, length = io.real(1), rate = io.real(2)](Index i) {
      const double bin = std::floor((length + 1) * 700 * std::expm1(low + i * step) / rate);
      require(step >= 0 && bin >= 0 && bin <= y.shape()[0] - (i <= bands ? 1 : 0),
              "the frequencies should rise, from 0 to at most half the sample rate");
      return static_cast<Index>(bin);
    };
    for (Index band = 0; band < bands; ++band) {
      const Index left = corner(band);
      const Index peak = corner(band + 1);
      const Index right = corner(band + 2);
      for (Index bin = left; bin < std::max(right, peak + 1); ++bin) {
        const Index foot = bin < peak ? left : right;
        y.values<double>()[bin * bands + band] =
            bin == peak ? 1 : std::abs(static_cast<double>(bin - foot) / (peak - foot));
      }
    }
    return {io.builder.constant(converted(y, output_dtype(io)))};
  }
};

}  // namespace

void DFT::infer(Inference& io) const {
  io.set_dtype(0, float_dtype(io, 0, 0));
  io.set(0, io.dtype(0), Dims(io.rank(0)));
  const Dim n = length(io);
  Dims y = io.dims(0);
  check_signal(y.back(), n, one_sided && !inverse);
  y[axis(io)] = one_sided && !inverse ? n / 2 + 1 : n;
  y.back() = one_sided && inverse ? 1 : 2;
  io.set(0, io.dtype(0), std::move(y));
}

void STFT::infer(Inference& io) const {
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

Transforms DFT::transforms(const Operands& io, const Shape& y) const {
  const Shape shape = io.shape(0);
  const Index parts = shape.back();
  const Fibers x = fibers_along({shape.begin(), shape.end() - 1}, axis(io));
  const Index n = length(io).value();
  const bool real_output = one_sided && inverse;
  return {.length = n,
          .points = std::min(x.size, real_output ? n / 2 + 1 : n),
          .parts = parts,
          .step = x.inner * parts,
          .signals_per_row = x.inner,
          .row_stride = x.size * x.inner * parts,
          .signal_stride = parts,
          .out = {x.outer, y[axis(io)], x.inner},
          .inverse = inverse,
          .real_output = real_output};
}

Transforms STFT::transforms(const Operands& io, const Shape& y) const {
  const Shape x = to_shape(signal(io));
  return {.length = length(io).value(),
          .points = length(io).value(),
          .parts = x[2],
          .step = x[2],
          .signals_per_row = y[1],
          .row_stride = x[1] * x[2],
          .signal_stride = y[1] > 1 ? io.integer(1) * x[2] : 0,
          .out = {y[0] * y[1], y[2], 1},
          .windowed = io.has(2)};
}

Table spectra_table() {
  return {
      define<DFT>("DFT", {1, 3}),
      define<STFT>("STFT", {2, 4}),
      define<CosineWindow>("HannWindow", {1}),
      define<CosineWindow>("HammingWindow", {1}),
      define<CosineWindow>("BlackmanWindow", {1}),
      define<MelWeightMatrix>("MelWeightMatrix", {5}, keeps_half),
  };
}

}  // namespace skerry::ops
