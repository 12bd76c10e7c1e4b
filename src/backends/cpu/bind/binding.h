#pragma once

// The core's `Binding` and `Frame`, with what only the CPU has: vector kernels, threads and
// pointers.

#include "backends/cpu/cpu_backend.h"

namespace skerry::cpu {

class Binding : public skerry::Binding {
 public:
  Binding(const skerry::Binding& io, const CpuBackend& cpu) : skerry::Binding(io), cpu_(cpu) {}

  const KernelSet& kernels() const { return cpu_.kernels; }
  int threads() const { return cpu_.pool.threads(); }

 private:
  const CpuBackend& cpu_;
};

/// The conversion is implicit, so a function that takes this is a `Kernel`.
struct Frame : skerry::Frame {
  Frame(const skerry::Frame& frame) : skerry::Frame(frame), pool(as_cpu(backend).pool) {}

  /// Null if the node has no such input.
  template <class T = std::byte>
  const T* in(std::size_t i) const {
    return i < inputs.size() ? at<T>(inputs[i]) : nullptr;
  }

  /// Null if the node has no such output. Not initialised.
  template <class T = std::byte>
  T* out(std::size_t i = 0) const {
    return i < outputs.size() ? at<T>(outputs[i]) : nullptr;
  }

  template <class T = std::byte>
  T* scratch(Index offset = 0) const {
    return at<T>({scratch_memory.buffer, scratch_memory.offset + offset});
  }

  ThreadPool& pool;

 private:
  template <class T>
  T* at(Location location) const {
    return reinterpret_cast<T*>(static_cast<std::byte*>(buffers[location.buffer]) +
                                location.offset);
  }
};

}  // namespace skerry::cpu
