#pragma once

namespace skerry {

/// Instruction sets that kernels are built for. `scalar` assumes nothing beyond the platform.
/// `neon_dot` and the VNNI sets add int8 dot products, and `neon_i8mm` products of small matrices.
/// They share the float kernels of the set that precedes them here.
enum class Isa { scalar, neon, neon_dot, neon_i8mm, avx2, avx_vnni, avx512, avx512_vnni };

}  // namespace skerry
