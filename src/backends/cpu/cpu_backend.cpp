#include "backends/cpu/cpu_backend.h"

#include <algorithm>

#include "backends/cpu/bind/binding.h"
#include "core/platform/memory.h"

namespace skerry {
namespace cpu {

Kernel CpuBackend::bind_copy(Index bytes) const {
  return [bytes](const Frame& f) { std::copy_n(f.in(0), bytes, f.out()); };
}

Buffer CpuBackend::allocate(Index bytes) const { return skerry::allocate(bytes); }

void CpuBackend::upload(std::span<const std::byte> from, Handle to) const {
  std::ranges::copy(from, static_cast<std::byte*>(to));
}

void CpuBackend::download(Handle from, std::span<std::byte> to) const {
  std::copy_n(static_cast<const std::byte*>(from), to.size(), to.data());
}

}  // namespace cpu

std::unique_ptr<Backend> make_cpu_backend(Isa isa, ThreadPool& pool, Precision precision) {
  return std::make_unique<cpu::CpuBackend>(isa, pool, precision);
}

double measure_peak_macs(Isa isa) { return cpu::measure_peak_macs(cpu::kernel_set(isa)); }

}  // namespace skerry
