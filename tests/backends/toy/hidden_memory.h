#pragma once

#include <algorithm>
#include <atomic>

#include "core/backend/backend.h"

namespace skerry::toy {

/// The memory of a device that the host cannot read. A handle is no address: to follow one crashes.
class HiddenMemory : public Backend {
 public:
  Buffer allocate(Index bytes) const override {
    // Bytes of 0xff are NaN as floats, so a result shows it if they are read before they are
    // written.
    auto storage = std::make_shared<std::vector<std::byte>>(bytes + 1, std::byte{0xff});
    ++allocations;
    held_bytes += bytes;
    return {flipped(storage->data()), [this, storage, bytes](Handle) { held_bytes -= bytes; }};
  }

  std::unique_ptr<Recording> record(std::span<const Call> calls) const override {
    ++recordings;
    return Backend::record(calls);
  }

  Staging allocate_staging(Index bytes) const override {
    const Buffer memory = allocate(bytes);
    return {memory, address_of(memory.get())};
  }

  void upload(std::span<const std::byte> from, Handle to) const override {
    std::ranges::copy(from, address_of(to));
  }

  void download(Handle from, std::span<std::byte> to) const override {
    std::copy_n(address_of(from), to.size(), to.data());
  }

  Kernel bind_copy(Index bytes) const override {
    return [bytes](const Frame& f) {
      std::copy_n(at<std::byte>(f, f.inputs[0]), bytes, at<std::byte>(f, f.outputs[0]));
    };
  }

  mutable std::atomic<Index> allocations = 0;
  mutable std::atomic<Index> held_bytes = 0;
  mutable std::atomic<Index> recordings = 0;

  /// A host address, given by mistake, turns into one that crashes too.
  static std::byte* address_of(Handle handle) {
    return handle != nullptr ? static_cast<std::byte*>(flipped(handle)) : nullptr;
  }

  template <class T = float>
  static T* at(const Frame& f, Location location) {
    return reinterpret_cast<T*>(address_of(f.buffers[location.buffer]) + location.offset);
  }

 private:
  static void* flipped(void* pointer) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the result is meant to be no valid pointer
    return reinterpret_cast<void*>(~reinterpret_cast<std::uintptr_t>(pointer));
  }
};

}  // namespace skerry::toy
