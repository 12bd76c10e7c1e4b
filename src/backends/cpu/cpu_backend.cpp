#include "backends/cpu/cpu_backend.h"

#include <algorithm>
#include <unordered_map>

#include "backends/cpu/bind/binders.h"
#include "core/platform/memory.h"

namespace skerry {
namespace cpu {

#define SKERRY_TABLE(name) Binders name();
#include "cpu_binders.inc"
#undef SKERRY_TABLE

namespace {

// Filled as the library loads, so that no later `fork` can find it half made.
const auto binders_by_type = [] {
  std::unordered_map<std::type_index, Kernel (*)(const ops::Operator&, Binding&)> map;
#define SKERRY_TABLE(name) \
  for (const auto& [op, bind] : name()) map.emplace(op, bind);
#include "cpu_binders.inc"
#undef SKERRY_TABLE
  return map;
}();

}  // namespace

Kernel CpuBackend::bind(const ops::Operator& op, skerry::Binding& io) const {
  Binding binding(io, *this);
  const auto found = binders_by_type.find(op.kernel_key());
  require(found != binders_by_type.end(), "the operator has no kernel");
  return found->second(op, binding);
}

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
