#pragma once

// The core's `Binding` and `Frame`, with what only the CPU has: vector kernels, threads and
// pointers. Then the tables that give each operator its kernel.

#include "backends/cpu/cpu_backend.h"
#include "backends/cpu/schedule/tiling.h"
#include "core/backend/binders.h"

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

/// A file of this folder gives its kernels by one function, `Binders NAME() {`, which the build
/// finds.
using Binders = std::vector<BinderFor<Binding>>;

/// `bind` gives the kernel of the operator struct `T`. It may be an overloaded name.
template <class T, Kernel (*bind)(const T&, Binding&)>
BinderFor<Binding> binder() {
  return binder_for<T, Binding, bind>();
}

/// The kernel of a node whose output has the shape of input 0, and may overwrite it. `rows(frame,
/// begin, end)` computes some rows of the last axis, each element of which costs about `cost`
/// copies.
template <class Body>
Kernel row_kernel(Binding& io, Index cost, const Body& rows) {
  if (io.out_size() == 0) return {};
  io.allow_overwrite(0);
  const Index columns = io.dims(0).back().value();
  const Index count = io.out_size() / columns;
  if (io.is_worth_slicing())
    io.slice({.lines = {.size = count, .out = count}, .aligned = 1, .kernel = rows});
  return [=](const Frame& f) {
    f.pool.run_ranges(count, cost * columns,
                      [&](Index begin, Index end, int) { rows(f, begin, end); });
  };
}

/// A kernel that calls `body(T{}, frame)`, where `T` is the type of input 0: float or double.
template <class Body>
Kernel float_kernel(const Binding& io, const Body& body) {
  return visit_float(
      io.dtype(0), [&]<class T>(T) -> Kernel { return [body](const Frame& f) { body(T{}, f); }; });
}

}  // namespace skerry::cpu
