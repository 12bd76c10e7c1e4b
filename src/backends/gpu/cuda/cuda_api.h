#pragma once

// The part of CUDA's driver API that Skerry calls, declared here so that the build needs no
// toolkit. Every one of these symbols is in each driver since CUDA 11.4.

#include <cstdint>
#include <string>

namespace skerry::gpu::cuda {

using Result = int;
using DeviceHandle = int;
using ContextHandle = struct OpaqueContext*;
using ModuleHandle = struct OpaqueModule*;
using FunctionHandle = struct OpaqueFunction*;
using StreamHandle = struct OpaqueStream*;
using EventHandle = struct OpaqueEvent*;
using GraphHandle = struct OpaqueGraph*;
using NodeHandle = struct OpaqueNode*;
using ExecutableHandle = struct OpaqueExecutable*;

enum class Attribute {
  multiprocessor_count = 16,
  integrated = 18,
  compute_capability_major = 75,
  compute_capability_minor = 76,
};

inline constexpr unsigned stream_non_blocking = 1;
inline constexpr unsigned host_memory_mapped = 2;

/// CUDA_KERNEL_NODE_PARAMS_v1.
struct KernelNode {
  FunctionHandle function;
  unsigned blocks[3];
  unsigned threads[3];
  unsigned dynamic_shared_bytes;
  void** parameters;
  void** extra;
};

// The name, the suffix of its symbol, and the parameters.
#define SKERRY_CUDA_FUNCTIONS(X)                                                                \
  X(CtxPopCurrent, _v2, ContextHandle*)                                                         \
  X(CtxPushCurrent, _v2, ContextHandle)                                                         \
  X(DeviceGet, , DeviceHandle*, int)                                                            \
  X(DeviceGetAttribute, , int*, Attribute, DeviceHandle)                                        \
  X(DeviceGetCount, , int*)                                                                     \
  X(DeviceGetName, , char*, int, DeviceHandle)                                                  \
  X(DeviceGetUuid, _v2, void*, DeviceHandle)                                                    \
  X(DevicePrimaryCtxRelease, _v2, DeviceHandle)                                                 \
  X(DevicePrimaryCtxRetain, , ContextHandle*, DeviceHandle)                                     \
  X(DeviceTotalMem, _v2, std::size_t*, DeviceHandle)                                            \
  X(DriverGetVersion, , int*)                                                                   \
  X(EventCreate, , EventHandle*, unsigned)                                                      \
  X(EventDestroy, _v2, EventHandle)                                                             \
  X(EventElapsedTime, , float*, EventHandle, EventHandle)                                       \
  X(GetErrorName, , Result, const char**)                                                       \
  X(GraphAddEventRecordNode, , NodeHandle*, GraphHandle, const NodeHandle*, std::size_t,        \
    EventHandle)                                                                                \
  X(GraphAddKernelNode, , NodeHandle*, GraphHandle, const NodeHandle*, std::size_t,             \
    const KernelNode*)                                                                          \
  X(GraphCreate, , GraphHandle*, unsigned)                                                      \
  X(GraphDestroy, , GraphHandle)                                                                \
  X(GraphExecDestroy, , ExecutableHandle)                                                       \
  X(GraphInstantiateWithFlags, , ExecutableHandle*, GraphHandle, unsigned long long)            \
  X(GraphLaunch, , ExecutableHandle, StreamHandle)                                              \
  X(Init, , unsigned)                                                                           \
  X(LaunchKernel, , FunctionHandle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
    unsigned, StreamHandle, void**, void**)                                                     \
  X(MemAlloc, _v2, std::uint64_t*, std::size_t)                                                 \
  X(MemFree, _v2, std::uint64_t)                                                                \
  X(MemFreeHost, , void*)                                                                       \
  X(MemHostAlloc, , void**, std::size_t, unsigned)                                              \
  X(MemHostGetDevicePointer, _v2, std::uint64_t*, void*, unsigned)                              \
  X(ModuleGetFunction, , FunctionHandle*, ModuleHandle, const char*)                            \
  X(ModuleLoadData, , ModuleHandle*, const void*)                                               \
  X(ModuleUnload, , ModuleHandle)                                                               \
  X(StreamCreate, , StreamHandle*, unsigned)                                                    \
  X(StreamDestroy, _v2, StreamHandle)                                                           \
  X(StreamSynchronize, , StreamHandle)

/// libcuda.so.1, loaded and initialised.
struct Functions {
  /// Throws, with the way out, if the machine has no driver or no GPU for it.
  static const Functions& get();

  /// Such as "CUDA_ERROR_ILLEGAL_ADDRESS".
  std::string name_of(Result result) const;

  int version = 0;  ///< 12040 for CUDA 12.4
  std::string fingerprint;
#define SKERRY_DECLARE(name, suffix, ...) Result (*name)(__VA_ARGS__) = nullptr;
  SKERRY_CUDA_FUNCTIONS(SKERRY_DECLARE)
#undef SKERRY_DECLARE
};

}  // namespace skerry::gpu::cuda
