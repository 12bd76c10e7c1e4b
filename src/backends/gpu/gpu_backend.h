#pragma once

#include "backends/gpu/launch/device.h"

namespace skerry::gpu {

/// The back end for any GPU. Its handles are the device's addresses. Every call returns only once
/// the GPU has done the work, so a buffer may be freed at any time.
class GpuBackend final : public Backend {
 public:
  GpuBackend(Device& device, Precision precision) : device(device), precision(precision) {}

  std::string_view name() const override { return name_of(device.info().api); }
  std::string objection(const ops::Operator& op, const ops::Operands& io) const override;
  void lower(passes::Rewriter& rewriter) const override;
  Kernel bind(const ops::Operator& op, skerry::Binding& io) const override;
  Kernel bind_copy(Index bytes) const override;
  std::unique_ptr<Recording> record(std::span<const Call> calls) const override;

  Index memory_bytes() const override { return device.info().memory_bytes; }
  Buffer allocate(Index bytes) const override;
  Staging allocate_staging(Index bytes) const override;
  void upload(std::span<const std::byte> from, Handle to) const override;
  void download(Handle from, std::span<std::byte> to) const override;

  Device& device;
  const Precision precision;

 private:
  void copy(Location from, Location to, std::span<const Handle> buffers, Index bytes) const;
};

}  // namespace skerry::gpu
