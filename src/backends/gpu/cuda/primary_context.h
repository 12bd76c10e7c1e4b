#pragma once

#include "backends/gpu/cuda/cuda_api.h"
#include "backends/gpu/driver/failures.h"
#include "core/base/function_ref.h"

namespace skerry::gpu::cuda {

/// A handle whose object is destroyed with its last copy.
template <class Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

/// A device's primary context, which Skerry shares with PyTorch and all else in the process.
class Context {
 public:
  Context(DeviceHandle device, DeviceInfo described);
  ~Context();
  Context(const Context&) = delete;

  /// Makes the context the calling thread's, and then gives the thread back the one that it had.
  class Scope {
   public:
    explicit Scope(const Context& context);
    ~Scope();
    Scope(const Scope&) = delete;

   private:
    const Functions& cu_;
  };

  /// Throws unless `result` is a success. `bytes` were asked for, if this was an allocation.
  void check(Result result, Index bytes = 0) const;

  /// Calls one of CUDA's functions that create an object, within a `Scope`.
  template <class Handle, class... Parameters>
  Owned<Handle> make(Result (*create)(Handle*, Parameters...), Result (*destroy)(Handle),
                     std::type_identity_t<Parameters>... arguments) const {
    Handle handle = nullptr;
    check(create(&handle, arguments...));
    return {handle, [this, destroy](Handle owned) { release([&] { destroy(owned); }); }};
  }

  /// For destructors: calls `destroy` within the context, if that can still be entered.
  void release(FunctionRef<void()> destroy) const;

  const Functions& cu = Functions::get();
  const DeviceInfo info;

 private:
  DeviceHandle device_;
  ContextHandle handle_ = nullptr;
};

struct Module final : Program {
  Owned<ModuleHandle> handle;
  FunctionHandle entry = nullptr;
};

}  // namespace skerry::gpu::cuda
