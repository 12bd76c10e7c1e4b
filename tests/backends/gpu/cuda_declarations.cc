// Compiles only if cuda_api.h agrees with NVIDIA's header. test_cuda.py gives it that header.

// With this, a name such as cuMemAlloc is the symbol of that name, and no macro for a later one.
#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>

#include <cstddef>
#include <type_traits>

#include "backends/gpu/cuda/cuda_api.h"

namespace skerry::gpu::cuda {
namespace {

/// Our type for one of NVIDIA's.
template <class T>
struct Ours {
  using Type = T;
};
template <class T>
using ours = typename Ours<T>::Type;
template <class T>
struct Ours<T*> {
  using Type = ours<T>*;
};
template <class T>
struct Ours<const T> {
  using Type = const ours<T>;
};
template <class R, class... Parameters>
struct Ours<R(Parameters...)> {
  using Type = ours<R>(ours<Parameters>...);
};

#define SKERRY_OURS(theirs, our_type) \
  template <>                         \
  struct Ours<theirs> {               \
    using Type = our_type;            \
  };
SKERRY_OURS(CUresult, Result)
SKERRY_OURS(CUcontext, ContextHandle)
SKERRY_OURS(CUmodule, ModuleHandle)
SKERRY_OURS(CUfunction, FunctionHandle)
SKERRY_OURS(CUstream, StreamHandle)
SKERRY_OURS(CUevent, EventHandle)
SKERRY_OURS(CUgraph, GraphHandle)
SKERRY_OURS(CUgraphNode, NodeHandle)
SKERRY_OURS(CUgraphExec, ExecutableHandle)
SKERRY_OURS(CUdevice_attribute, Attribute)
SKERRY_OURS(CUuuid, void)
SKERRY_OURS(CUDA_KERNEL_NODE_PARAMS_v1, KernelNode)

// `unsigned long long` and `std::uint64_t` are passed alike, but may be two types.
SKERRY_OURS(unsigned long long, std::uint64_t)
static_assert(sizeof(unsigned long long) == sizeof(std::uint64_t));

#define SKERRY_CHECK(name, suffix, ...)                                                       \
  static_assert(std::is_same_v<ours<decltype(cu##name##suffix)>, ours<Result(__VA_ARGS__)>>, \
                "cu" #name #suffix);
SKERRY_CUDA_FUNCTIONS(SKERRY_CHECK)

static_assert(sizeof(CUresult) == sizeof(Result));
static_assert(sizeof(CUdevice_attribute) == sizeof(Attribute));
static_assert(int(Attribute::multiprocessor_count) == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
static_assert(int(Attribute::integrated) == CU_DEVICE_ATTRIBUTE_INTEGRATED);
static_assert(int(Attribute::compute_capability_major) ==
              CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
static_assert(int(Attribute::compute_capability_minor) ==
              CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
static_assert(stream_non_blocking == CU_STREAM_NON_BLOCKING);
static_assert(host_memory_mapped == CU_MEMHOSTALLOC_DEVICEMAP);

using TheirNode = CUDA_KERNEL_NODE_PARAMS_v1;
static_assert(sizeof(KernelNode) == sizeof(TheirNode));
static_assert(offsetof(KernelNode, function) == offsetof(TheirNode, func));
static_assert(offsetof(KernelNode, blocks) == offsetof(TheirNode, gridDimX));
static_assert(offsetof(KernelNode, threads) == offsetof(TheirNode, blockDimX));
static_assert(offsetof(KernelNode, dynamic_shared_bytes) == offsetof(TheirNode, sharedMemBytes));
static_assert(offsetof(KernelNode, parameters) == offsetof(TheirNode, kernelParams));
static_assert(offsetof(KernelNode, extra) == offsetof(TheirNode, extra));

}  // namespace
}  // namespace skerry::gpu::cuda
