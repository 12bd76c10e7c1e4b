#pragma once

#include "kernels/simd/elementwise.h"
#include "kernels/simd/multiply.h"
#include "kernels/simd/reduce.h"
#include "kernels/simd/transpose.h"
#include "kernels/simd/windows.h"
#include "kernels/simd/winograd.h"

namespace skerry::kernels::SKERRY_ISA {

constexpr LayerKernels layer_list = {
    .panel_vectors = panel_vectors,
    .tile_rows = tile_rows(panel_vectors),
    .multiply = multiply<fma>,
#ifdef SKERRY_HAS_BF16
    .multiply_bf16 = multiply<bf16_dot>,
    .to_bf16 = to_bf16,
#endif
    .depthwise = depthwise,
    .max_pool = max_pool,
    .average_pool = average_pool,
    .winograd2 = Winograd<Winograd2>::kernels,
    .winograd4 = Winograd<Winograd4>::kernels,
};

extern const KernelSet kernel_list = {
    .isa = Isa::SKERRY_ISA,
    .lanes = lanes,
    .activate = activate,
    .arithmetic = arithmetic,
    .transpose = transpose,
    .interleave = interleave_pairs,
    .reduce_rows = reduce_rows,
    .reduce_columns = reduce_columns,
    .blend = blend,
    .softmax = softmax,
    .affine = affine,
    .normalize = normalize,
    .spin_macs = spin_macs,
    .layers = &layer_list,
};

}  // namespace skerry::kernels::SKERRY_ISA
