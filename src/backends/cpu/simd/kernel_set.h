#pragma once

#include <cstdint>

#include "core/base/math/activation.h"
#include "core/base/math/arithmetic.h"
#include "core/platform/isa.h"

// The files of ../isa include this header, so it must bring in no inline code. The linker could
// pick their copy of such a function, with its wide instructions, for the whole program.

namespace skerry {
using Index = std::int64_t;
}  // namespace skerry

namespace skerry::cpu {

/// Rows of floats that start `stride` apart. With a `step` of 0, each row repeats its first
/// element; only the kernels that broadcast read `step`.
struct Rows {
  const float* data = nullptr;
  Index stride = 0;
  Index step = 1;
};

struct OutputRows {
  float* data = nullptr;
  Index stride = 0;
};

struct LayerKernels;
struct IntegerKernels;
struct GradientKernels;
struct BytecodeKernels;
struct PairKernels;

/// The vector kernels of one instruction set. Each works on one thread, touches nothing outside
/// its operands and propagates NaN. Elementwise ones may write over an input.
struct KernelSet {
  Isa isa;
  int lanes;  ///< Floats in a vector

  void (*activate)(const Activation& f, Rows in, OutputRows out, Index rows, Index columns);

  /// `f(a op b)`.
  void (*arithmetic)(Arithmetic op, const Activation& f, Rows a, Rows b, OutputRows out, Index rows,
                     Index columns);

  /// `out[c][r] = in[r][c]`, for any elements of four bytes.
  void (*transpose)(Rows in, OutputRows out, Index rows, Index columns);

  /// `out[r][2 * c] = a[r][c]` and `out[r][2 * c + 1] = b[r][c]`.
  void (*interleave)(Rows a, Rows b, OutputRows out, Index rows, Index columns);

  /// `out[r][c] = in[r][2 * c]`, for any elements of four bytes.
  void (*every_other)(Rows in, OutputRows out, Index rows, Index columns);

  // The next two take only a sum, a maximum or a minimum.

  /// `out[r] = scale * (in[r][0] op in[r][1] op ...)`. Needs at least one column.
  void (*reduce_rows)(Reduction op, Rows in, float* out, Index rows, Index columns, float scale);

  /// `out[c] = scale * (in[0][c] op in[1][c] op ...)`. Needs at least one row.
  void (*reduce_columns)(Reduction op, Rows in, float* out, Index rows, Index columns, float scale);

  /// Each column's mean, and the sum of its squared deviations from that. Needs at least one row.
  void (*column_moments)(Rows in, float* means, float* squares, Index rows, Index columns);

  /// `out[c] = weights[0] * in[offsets[0] + c] + ...`, over `count` terms: interpolation.
  void (*blend)(const float* in, const Index* offsets, const float* weights, Index count,
                float* out, Index columns);

  /// The softmax of `scale` times each row. `scale` is positive.
  void (*softmax)(Rows in, OutputRows out, Index rows, Index columns, float scale);

  /// The softmax of `scale * x + mask` in place, but for each row's last factor, which goes to
  /// `factors`. Rows of `x` have whole vectors. `scale` is positive, and `mask` may be null.
  void (*exponentials)(OutputRows x, float scale, Rows mask, Index rows, Index columns,
                       float* factors);

  /// `f(in[r][c] * scale[c] + shift[c])`. `shift` may be null.
  void (*affine)(const Activation& f, Rows in, const float* scale, const float* shift,
                 OutputRows out, Index rows, Index columns);

  /// Turns each element of the first `half` columns with its partner in the second. A table's
  /// numbers for the second half start at `second`.
  void (*rotate)(Rows in, Rows cos, Rows sin, Index second, OutputRows out, Index rows, Index half);

  /// Gives each row a mean square of 1, and if it `centers` a mean of 0. Then it scales and shifts
  /// the columns; either of those may be null.
  void (*normalize)(Rows in, bool centers, const float* scale, const float* shift, float epsilon,
                    OutputRows out, Index rows, Index columns);

  /// Runs `rounds` of independent multiply-adds, and gives how many that was. It measures the peak
  /// rate.
  Index (*spin_macs)(Index rounds);

  const LayerKernels* layers;
  const IntegerKernels* integers;
  const GradientKernels* gradients;
  const BytecodeKernels* bytecode;
  const PairKernels* pairs;  ///< Null in a set that no CPU with spare adders has
};

const KernelSet& kernel_set(Isa isa);

/// One core's multiply-adds a second, measured now.
double measure_peak_macs(const KernelSet& kernels);

}  // namespace skerry::cpu
