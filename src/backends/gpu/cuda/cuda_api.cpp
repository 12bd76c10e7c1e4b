#include "backends/gpu/cuda/cuda_api.h"

#include "core/base/error.h"
#include "core/platform/loader/shared_library.h"

namespace skerry::gpu::cuda {
namespace {

Functions start_cuda() {
  const auto library = SharedLibrary::first_of(
      {"libcuda.so.1"},
      "for a GPU of NVIDIA's, install its driver, and give a container the GPU with `--gpus all`");
  Functions cu;
  cu.fingerprint = fingerprint_of(library.path());
#define SKERRY_BIND(name, suffix, ...) library.bind(cu.name, "cu" #name #suffix);
  SKERRY_CUDA_FUNCTIONS(SKERRY_BIND)
#undef SKERRY_BIND

  constexpr Result not_initialized = 3;
  constexpr Result no_device = 100;
  const Result result = cu.Init(0);
  require(result != no_device,
          "CUDA finds no GPU; see that nvidia-smi lists one, and that CUDA_VISIBLE_DEVICES does "
          "not hide it");
  require(result == 0, "CUDA does not start ({}); {}", cu.name_of(result),
          result == not_initialized
              ? "if this process was forked from one that had used CUDA, start it afresh instead"
              : "see that nvidia-smi works, and reinstall NVIDIA's driver if it does not");
  cu.DriverGetVersion(&cu.version);
  return cu;
}

}  // namespace

const Functions& Functions::get() {
  static const Functions* const functions = new Functions(start_cuda());
  return *functions;
}

std::string Functions::name_of(Result result) const {
  const char* name = nullptr;
  return GetErrorName(result, &name) == 0 ? name : format("CUDA's error {}", result);
}

}  // namespace skerry::gpu::cuda
