#pragma once

// A product of float rows with weights that stay codes of 4 or 8 bits.

#include "backends/cpu/conv/convolution.h"
#include "core/ops/lowered/packed_matmul.h"

namespace skerry::cpu {

/// Lays a matrix out as `CodePanel`s. The arrays may be unaligned, and `zero_points` is null unless
/// the matrix has them.
Tensor pack_codes(const KernelSet& kernels, ThreadPool& pool, const ops::PackedMatrix& matrix,
                  const std::byte* codes, const std::byte* scales, const std::byte* zero_points);

/// Its weights are those that `pack_codes` gives. It takes no prologue.
SharedConvolution make_code_product(const KernelSet& kernels, const ops::PackedMatrix& matrix,
                                    const ConvShape& shape, int threads);

}  // namespace skerry::cpu
