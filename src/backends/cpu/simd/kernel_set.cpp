#include "backends/cpu/simd/kernel_set.h"

#include <algorithm>
#include <chrono>

#include "core/platform/cpu.h"

namespace skerry::cpu {

// Each is defined by the file of that name in ../isa.
// clang-format off
namespace scalar { extern const KernelSet kernel_list; }
namespace neon { extern const KernelSet kernel_list, dot_kernel_list, matrix_kernel_list; }
namespace avx2 { extern const KernelSet kernel_list, dot_kernel_list; }
namespace avx512 { extern const KernelSet kernel_list, dot_kernel_list; }
// clang-format on

const KernelSet& kernel_set([[maybe_unused]] Isa isa) {
#if defined(__x86_64__)
  if (isa == Isa::avx512_vnni) return avx512::dot_kernel_list;
  if (isa == Isa::avx512) return avx512::kernel_list;
  if (isa == Isa::avx_vnni) return avx2::dot_kernel_list;
  if (isa == Isa::avx2) return avx2::kernel_list;
#elif defined(__aarch64__)
  if (isa == Isa::neon_i8mm) return neon::matrix_kernel_list;
  if (isa == Isa::neon_dot) return neon::dot_kernel_list;
  if (isa == Isa::neon) return neon::kernel_list;
#endif
  return scalar::kernel_list;
}

double measure_peak_macs(const KernelSet& kernels) {
  using Clock = std::chrono::steady_clock;
  double best = 0;
  for (int attempt = 0; attempt < 40; ++attempt) {
    const Clock::time_point start = Clock::now();
    const auto macs = static_cast<double>(kernels.spin_macs(200'000));
    best = std::max(best, macs / std::chrono::duration<double>(Clock::now() - start).count());
  }
  return best;
}

}  // namespace skerry::cpu
