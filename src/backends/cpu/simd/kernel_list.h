#pragma once

// Fills the tables of kernels for one instruction set. A file of ../isa includes this last.

#include "backends/cpu/simd/bytecode.h"
#include "backends/cpu/simd/codes.h"
#include "backends/cpu/simd/elementwise.h"
#include "backends/cpu/simd/gradients.h"
#include "backends/cpu/simd/integer/byte_operands.h"
#include "backends/cpu/simd/integer/code_blocks.h"
#include "backends/cpu/simd/integer/integer_products.h"
#include "backends/cpu/simd/integer/integer_windows.h"
#include "backends/cpu/simd/integer/integer_winograd.h"
#include "backends/cpu/simd/line_winograd.h"
#include "backends/cpu/simd/multiply.h"
#include "backends/cpu/simd/reduce.h"
#include "backends/cpu/simd/scores.h"
#include "backends/cpu/simd/transpose.h"
#include "backends/cpu/simd/windows.h"
#include "backends/cpu/simd/winograd.h"

#ifdef SKERRY_HAS_PAIRS
#include "backends/cpu/simd/pairs.h"
#endif
#ifdef SKERRY_DOT_ISA
#include "backends/cpu/simd/integer/byte_windows.h"
#endif
#ifdef SKERRY_MATRIX_ISA
#include "backends/cpu/simd/integer/octet_products.h"
#endif

namespace skerry::cpu::SKERRY_ISA {

constexpr LayerKernels layer_list = {
    .panel_vectors = panel_vectors,
    .tile_rows = tile_rows(panel_vectors),
    .multiply = multiply_floats<FloatTileEpilogue, panel_vectors>,
    .widen = widen,
    .dot_rows = dot_rows,
#ifdef SKERRY_HAS_BF16
    .multiply_bf16 = multiply<bf16_dot>,
    .to_bf16 = to_bf16,
#endif
    .multiply_codes = multiply_codes,
    .code_rows = code_rows,
    .unpack_codes = unpack_codes,
    .depthwise = depthwise,
    .max_pool = max_pool,
    .average_pool = average_pool,
    .winograd2 = Winograd<Winograd2>::kernels,
    .winograd4 = Winograd<Winograd4>::kernels,
    .line_to_points = line_to_points,
    .line_from_points = line_from_points,
};

constexpr IntegerKernels integer_list = {
    .multiply_pairs = multiply_integers<pair_dot>,
    .multiply_quads = multiply_integers<quad_dot>,
    .most_pair = most_pair,
    .signed_quads = signed_quads,
    .has_fast_pairs = has_fast_pairs,
    .round_blocks = round_blocks,
    .multiply_blocks = multiply_blocks<quad_dot>,
    .to_shorts = widen_to_shorts,
    .interleave = interleave_bytes,
    .spread_sums = spread_sums,
    .shift = shift_bytes,
    .dequantize = dequantize,
    .extremes = extremes,
    .quantize = quantize,
    .dequantize_shorts = dequantize_shorts,
    .quantize_shorts = quantize_shorts,
    .requantize = requantize,
    .finish_floats = finish_floats,
    .rescale = rescale,
    .depthwise = depthwise_bytes,
    .winograd2 = WholeWinograd<WholeWinograd2>::kernels,
    .winograd4 = WholeWinograd<WholeWinograd4>::kernels,
    .look_up = look_up,
    .combine = combine,
    .largest = largest_bytes,
    .sum_columns = sum_columns,
};

constexpr GradientKernels gradient_list = {
    .dot_columns = dot_columns,
    .gather_rows = gather_rows,
    .find_maxima = find_maxima,
    .multiply_sparse = multiply_sparse,
    .to_winograd_points = to_winograd_points,
    .to_winograd_taps = to_winograd_taps,
};

constexpr BytecodeKernels bytecode_list = {
    .run = run_bytecode,
    .densify = densify,
    .densify_bools = densify_bools,
};

extern constexpr KernelSet kernel_list = {
    .isa = Isa::SKERRY_ISA,
    .lanes = lanes,
    .activate = activate,
    .arithmetic = arithmetic,
    .transpose = transpose,
    .interleave = interleave_pairs,
    .every_other = every_other,
    .reduce_rows = reduce_rows,
    .reduce_columns = reduce_columns,
    .column_moments = column_moments,
    .blend = blend,
    .softmax = softmax,
    .exponentials = exponentials,
    .affine = affine,
    .rotate = rotate,
    .normalize = normalize,
    .spin_macs = spin_macs,
    .layers = &layer_list,
    .integers = &integer_list,
    .gradients = &gradient_list,
    .bytecode = &bytecode_list,
#ifdef SKERRY_HAS_PAIRS
    .pairs = &pair_list,
#endif
};

#ifdef SKERRY_DOT_ISA
/// `x` is the same in all lanes. A signed product may take it first, and then needs no broadcast.
inline Vec code_dot(Vec codes, Vec x, Vec sum) {
  return signed_quads ? extension_dot(x, codes, sum) : lane_dot(codes, x, sum);
}

constexpr IntegerKernels dot_integer_list = [] {
  IntegerKernels list = integer_list;
  list.multiply_quads = multiply_integers<extension_dot>;
#ifdef SKERRY_HAS_PAIR_DOT
  list.multiply_pairs = multiply_full_panels<extension_pair_dot, pair_dot>;
#endif
  list.most_pair = 256;
  list.multiply_blocks = multiply_blocks<code_dot>;
  list.depthwise_quads = depthwise_quads;
  return list;
}();

extern constexpr KernelSet dot_kernel_list = [] {
  KernelSet list = kernel_list;
  list.isa = Isa::SKERRY_DOT_ISA;
  list.integers = &dot_integer_list;
  return list;
}();
#endif

#ifdef SKERRY_MATRIX_ISA
constexpr IntegerKernels matrix_integer_list = [] {
  IntegerKernels list = dot_integer_list;
  list.multiply_octets = multiply_integers<matrix_dot, OctetTileEpilogue>;
  return list;
}();

extern constexpr KernelSet matrix_kernel_list = [] {
  KernelSet list = kernel_list;
  list.isa = Isa::SKERRY_MATRIX_ISA;
  list.integers = &matrix_integer_list;
  return list;
}();
#endif

}  // namespace skerry::cpu::SKERRY_ISA
