#pragma once

namespace skerry {

/// Instruction sets that kernels are built for. `scalar` assumes nothing beyond the platform.
/// `neon_dot` and the VNNI sets add int8 dot products, and share the float kernels of the set that
/// precedes them here.
enum class Isa { scalar, neon, neon_dot, avx2, avx_vnni, avx512, avx512_vnni };

}  // namespace skerry
