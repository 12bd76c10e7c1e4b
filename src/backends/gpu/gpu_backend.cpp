#include "backends/gpu/gpu_backend.h"

#include <algorithm>
#include <array>

#include "backends/gpu/bind/binders.h"
#include "backends/gpu/lower/rules.h"

namespace skerry::gpu {

#define SKERRY_TABLE(name) Binders name();
#include "gpu_binders.inc"
#undef SKERRY_TABLE

namespace {

/// A long copy passes through host memory of this size, a piece at a time.
constexpr Index most_staged_bytes = Index{16} << 20;

const Binder* find_binder(const ops::Operator& op) {
  static const auto by_type = [] {
    std::unordered_map<std::type_index, Binder> map;
#define SKERRY_TABLE(name) \
  for (const Binder& binder : name()) map.emplace(binder.op, binder);
#include "gpu_binders.inc"
#undef SKERRY_TABLE
    return map;
  }();
  const auto found = by_type.find(op.kernel_key());
  return found != by_type.end() ? &found->second : nullptr;
}

}  // namespace

std::string GpuBackend::objection(const ops::Operator& op, const ops::Operands& io) const {
  const Binder* binder = find_binder(op);
  return binder != nullptr ? binder->objection(op, io) : "the GPU has no kernel for it";
}

void GpuBackend::lower(passes::Rewriter& rewriter) const { gpu::lower(rewriter); }

Kernel GpuBackend::bind(const ops::Operator& op, skerry::Binding& io) const {
  Binding binding(io, *this);
  const Binder* binder = find_binder(op);
  require(binder != nullptr, "the GPU has no kernel for it");
  return binder->bind(op, binding);
}

Kernel GpuBackend::bind_copy(Index bytes) const {
  constexpr Index most_bytes = Index{1} << 30;  // A launch counts in 32 bits
  Launches launches;
  for (Index done = 0; done < bytes; done += most_bytes) {
    const Index count = std::min(bytes - done, most_bytes);
    Launch& launch = launches.emplace_back("copy.glsl");
    launch.read("x", {Operand::Place::input, 0, DType::u8, count, done})
        .write("y", {Operand::Place::output, 0, DType::u8, count, done})
        .size("BYTES", count)
        .items(divide_up(count, 16));
    launch.open_sizes([](Index /*size*/) { return false; });
  }
  return device.kernel(std::move(launches));
}

std::unique_ptr<Recording> GpuBackend::record(std::span<const Call> calls) const {
  return device.record(calls);
}

Buffer GpuBackend::allocate(Index bytes) const { return device.memory.allocate(bytes).memory; }

Staging GpuBackend::allocate_staging(Index bytes) const {
  return device.host_memory.allocate(bytes);
}

void GpuBackend::copy(Location from, Location to, std::span<const Handle> buffers,
                      Index bytes) const {
  bind_copy(bytes)({*this, buffers.data(), {&from, 1}, {&to, 1}, {}});
}

void GpuBackend::upload(std::span<const std::byte> from, Handle to) const {
  const Staging staging = allocate_staging(std::min(std::ssize(from), most_staged_bytes));
  for (Index done = 0; done < std::ssize(from); done += most_staged_bytes) {
    const Index bytes = std::min(std::ssize(from) - done, most_staged_bytes);
    std::copy_n(&from[done], bytes, staging.bytes);
    copy({0}, {1, done}, std::array{staging.memory.get(), to}, bytes);
  }
}

void GpuBackend::download(Handle from, std::span<std::byte> to) const {
  const Staging staging = allocate_staging(std::min(std::ssize(to), most_staged_bytes));
  for (Index done = 0; done < std::ssize(to); done += most_staged_bytes) {
    const Index bytes = std::min(std::ssize(to) - done, most_staged_bytes);
    copy({0, done}, {1}, std::array{from, staging.memory.get()}, bytes);
    std::copy_n(staging.bytes, bytes, &to[done]);
  }
}

}  // namespace skerry::gpu
