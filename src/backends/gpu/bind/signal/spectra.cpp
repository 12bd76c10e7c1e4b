// Kernels for short Fourier transforms.

#include "core/ops/signal/spectra.h"

#include <cmath>
#include <numbers>

#include "backends/gpu/bind/binders.h"
#include "backends/gpu/bind/expression/offsets.h"

namespace skerry::gpu {
namespace {

/// The roots of so many points fit the shared memory of any GPU.
constexpr Index longest_summed = 2048;

template <class T>
std::string length_objection(const T& op, const ops::Operands& io) {
  if (op.length(io).value_or(max_elements) <= longest_summed) return float32_objection(io);
  return format("the GPU's Fourier transforms need a fixed length of at most {}", longest_summed);
}

template <class T>
Kernel bind_transform(const T& op, Binding& io) {
  if (io.out_size() == 0) return {};
  io.describe("dft");
  const ops::Transforms t = op.transforms(io, io.out_shape());
  std::vector<float> roots(2 * t.length);
  for (Index k = 0; k < t.length; ++k) {
    const double angle = -2 * std::numbers::pi * k / t.length;
    roots[k] = static_cast<float>(std::cos(angle));
    roots[t.length + k] = static_cast<float>(std::sin(angle));
  }
  Launch launch("fourier.glsl");
  const Index signals = t.out.count();
  Offsets({signals / t.signals_per_row, t.signals_per_row}, {t.row_stride, t.signal_stride})
      .print(launch, "start_of");
  if (t.windowed) launch.read("window", io.in(2));
  return io.kernel(launch.read("x", io.in(0))
                       .read("table", io.table(Tensor::of({2 * t.length}, roots)))
                       .write("y", io.out())
                       .define("LENGTH", t.length)
                       .define("PARTS", t.parts)
                       .define("INVERSE", t.inverse)
                       .define("REAL_OUTPUT", t.real_output)
                       .define("WINDOWED", t.windowed)
                       .define("BINS", t.out.size)
                       .size("POINTS", t.points)
                       .size("STEP", t.step)
                       .size("SIGNALS", signals)
                       .size("INNER", t.out.inner)
                       .items(divide_up(signals, 4) * t.out.size));
}

}  // namespace

Binders spectra_binders() {
  return {binder<ops::DFT, bind_transform, length_objection>(),
          binder<ops::STFT, bind_transform, length_objection>()};
}

}  // namespace skerry::gpu
