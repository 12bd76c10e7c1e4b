// Fourier transforms, computed in float64. A signal's last axis holds its real part, and
// perhaps its imaginary part.

#include "core/ops/signal/spectra.h"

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

}  // namespace

Vars DFT::upgrade(Expansion& io) {
  return io.node().opset < 20 ? Vars() : attributes_to_inputs(io, 20, 2, {"axis"});
}

int DFT::axis(const Operands& io) const {
  const int along = normalize_axis(io.has(2) ? io.integer(2) : default_axis, io.rank(0));
  require(along < io.rank(0) - 1, "the last axis holds a number's parts, and is no signal");
  return along;
}

Dim DFT::length(const Operands& io) const {
  const Dim size = io.dims(0)[axis(io)];
  return io.has(1) ? count_in(io, 1) : inverse && one_sided ? (size - 1) * 2 : size;
}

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

Dims STFT::signal(const Operands& io) {
  return io.rank(0) == 2 ? Dims{io.dims(0)[0], io.dims(0)[1], 1} : io.dims(0, 3);
}

Dim STFT::length(const Operands& io) {
  return io.has(3) ? count_in(io, 3) : io.has(2) ? io.dims(2, 1)[0] : signal(io)[1];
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

Table spectra_table() {
  return {
      define<DFT>("DFT", {1, 3}),
      define<STFT>("STFT", {2, 4}),
  };
}

}  // namespace skerry::ops
