// The windows and filter banks that go with a Fourier transform.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numbers>

#include "core/base/convert.h"
#include "core/ops/checks.h"
#include "core/ops/table.h"

namespace skerry::ops {
namespace {

DType output_dtype(const Attributes& a) {
  const DType dtype = dtype_from_onnx(a.integer("output_datatype", 1));
  require(is_float(dtype) || is_integer(dtype), "the output should hold numbers, not {}", dtype);
  return dtype;
}

void store(const Frame& f, DType dtype, Index i, double value) {
  convert(DType::f64, &value, dtype, f.out() + i * size_of(dtype), 1);
}

/// A sum of cosines. A symmetric window of one sample is its peak.
struct Window final : Operator {
  DType dtype;
  bool periodic;
  std::array<double, 3> terms = {0.5, 0.5, 0};

  explicit Window(const Node& node)
      : dtype(output_dtype(node.attributes)), periodic(node.attributes.flag("periodic", true)) {
    if (node.op == Op::BlackmanWindow) terms = {0.42, 0.5, 0.08};
    if (node.op != Op::HammingWindow) return;
    terms = {node.attributes.real("alpha", 0.54F), node.attributes.real("beta", 0.46F), 0};
    if (node.opset < 29) terms = {25.0 / 46, 21.0 / 46, 0};
  }

  void infer(Inference& io) const override { io.set(0, dtype, {count_in(io, 0)}); }

  Kernel prepare(Binding& io) const override {
    return [this, size = io.out_size()](const Frame& f) {
      const auto period = static_cast<double>(periodic ? size : size - 1);
      for (Index i = 0; i < size; ++i) {
        const double angle = std::numbers::pi * (period > 0 ? 2 * i / period : 1);
        store(f, dtype, i, terms[0] - terms[1] * std::cos(angle) + terms[2] * std::cos(2 * angle));
      }
    };
  }
};

/// Triangles whose corners are whole bins of the spectrum.
struct MelWeightMatrix final : Operator {
  DType dtype;

  explicit MelWeightMatrix(const Attributes& a) : dtype(output_dtype(a)) {}

  void infer(Inference& io) const override {
    io.set(0, dtype, {count_in(io, 1) / 2 + 1, count_in(io, 0)});
    require(count_in(io, 2) != 0, "the sample rate should be positive");
    require_one(io, 3);
    require_one(io, 4);
    require(is_float(io.common_dtype(3, 4)), "the frequencies should be floats");
  }

  Kernel prepare(Binding& io) const override {
    return [this, y = io.out_shape(), length = static_cast<double>(io.integer(1)),
            rate = static_cast<double>(io.integer(2)), edge_type = io.dtype(3)](const Frame& f) {
      // The mel scale's factor cancels.
      const auto pitch = [&](int input) {
        double hertz = 0;
        convert(edge_type, f.in(input), DType::f64, &hertz, 1);
        return std::log1p(hertz / 700);
      };
      const double low = pitch(3);
      const double step = (pitch(4) - low) / static_cast<double>(y[1] + 2);
      const auto corner = [&](Index i) {
        const double bin = std::floor((length + 1) * 700 * std::expm1(low + i * step) / rate);
        require(step >= 0 && bin >= 0 && bin <= y[0] - (i <= y[1] ? 1 : 0),
                "the frequencies should rise, from 0 to at most half the sample rate");
        return static_cast<Index>(bin);
      };
      std::memset(f.out(), 0, y[0] * y[1] * size_of(dtype));
      for (Index band = 0; band < y[1]; ++band) {
        const Index left = corner(band);
        const Index peak = corner(band + 1);
        const Index right = corner(band + 2);
        for (Index bin = left; bin < std::max(right, peak + 1); ++bin) {
          const Index foot = bin < peak ? left : right;
          store(f, dtype, bin * y[1] + band,
                bin == peak ? 1 : std::abs(static_cast<double>(bin - foot) / (peak - foot)));
        }
      }
    };
  }
};

}  // namespace

Table signal_weights_table() {
  return {
      define<Window>("HannWindow", {1}),
      define<Window>("HammingWindow", {1}),
      define<Window>("BlackmanWindow", {1}),
      define<MelWeightMatrix>("MelWeightMatrix", {5}, keeps_half),
  };
}

}  // namespace skerry::ops
