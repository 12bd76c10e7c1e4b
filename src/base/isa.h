#pragma once

namespace skerry {

/// Instruction sets that kernels are built for. `scalar` assumes nothing beyond the platform.
enum class Isa { scalar, neon, avx2, avx512 };

}  // namespace skerry
