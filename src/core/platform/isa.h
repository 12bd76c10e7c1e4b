#pragma once

namespace skerry {

/// Instruction sets that kernels are built for. `scalar` assumes nothing beyond the platform.
/// The extensions for dot products of bytes each have the float kernels of the set before them.
enum class Isa { scalar, neon, neon_dot, avx2, avx_vnni, avx512, avx512_vnni };

}  // namespace skerry
