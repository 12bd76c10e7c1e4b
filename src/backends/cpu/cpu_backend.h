#pragma once

#include "backends/cpu/simd/kernel_set.h"
#include "core/backend/backend.h"
#include "core/platform/thread_pool.h"

namespace skerry::cpu {

/// The kernels of one instruction set, and the threads that run them.
class CpuBackend final : public Backend {
 public:
  CpuBackend(Isa isa, ThreadPool& pool, Precision precision)
      : kernels(kernel_set(isa)), pool(pool), precision(precision) {}

  std::string_view name() const override { return "cpu"; }
  std::string objection(const ops::Operator&, const ops::Operands&) const override { return {}; }
  Vars expand(passes::Rewriter& rewriter, const Node& composite) const override;
  Vars lower_quantized(passes::Rewriter& rewriter, const Node& node) const override;
  Vars recognize(passes::Rewriter& rewriter, const Node& node) const override;
  void lower(passes::Rewriter& rewriter) const override;
  Kernel bind(const ops::Operator& op, skerry::Binding& io) const override;
  Kernel bind_copy(Index bytes) const override;
  Buffer allocate(Index bytes) const override;
  void upload(std::span<const std::byte> from, Handle to) const override;
  void download(Handle from, std::span<std::byte> to) const override;

  const KernelSet& kernels;
  ThreadPool& pool;
  const Precision precision;
};

/// The host is always the CPU.
inline const CpuBackend& as_cpu(const Backend& host) {
  return static_cast<const CpuBackend&>(host);
}

}  // namespace skerry::cpu
