#include "backends/gpu/cuda/nvrtc.h"

#include <algorithm>
#include <array>

#include "core/base/text.h"
#include "core/platform/process/process.h"

namespace skerry::gpu::cuda {
namespace {

namespace fs = std::filesystem;

/// Where NVRTC may lie. The first is empty, which finds one that is loaded already, or that the
/// system knows. pip puts NVIDIA's packages into a folder beside Skerry's, or beside PyTorch's.
std::vector<fs::path> nvrtc_folders() {
  std::vector<fs::path> packages = {own_library().parent_path() / "../../nvidia"};
  for (const fs::path& library : loaded_libraries()) {
    if (library.filename() == "libtorch.so")
      packages.push_back(library.parent_path() / "../../nvidia");
  }
  std::vector<fs::path> folders = {""};
  for (const fs::path& nvidia : packages) {
    std::error_code ignored;
    for (const fs::path& package : fs::directory_iterator(nvidia, ignored))
      folders.push_back(package / "lib");
  }
  if (const fs::path home = environment("CUDA_HOME"); home.is_absolute())
    folders.push_back(home / "lib64");
  folders.emplace_back("/usr/local/cuda/lib64");
  return folders;
}

bool knows(const SharedLibrary& library, int sm) {
  int (*count_of)(int*) = nullptr;
  int (*list)(int*) = nullptr;
  library.bind(count_of, "nvrtcGetNumSupportedArchs");
  library.bind(list, "nvrtcGetSupportedArchs");
  int count = 0;
  count_of(&count);
  std::vector<int> known(count);
  list(known.data());
  return std::ranges::count(known, sm) > 0;
}

/// NVRTC opens its second library by name alone, which fails in a folder that the system does not
/// search, unless that library is loaded already.
void load_builtins(const SharedLibrary& library) {
  int (*version)(int*, int*) = nullptr;
  library.bind(version, "nvrtcVersion");
  int major = 0;
  int minor = 0;
  version(&major, &minor);
  const std::string name = format("libnvrtc-builtins.so.{}.{}", major, minor);
  SharedLibrary::first_of({library.path().parent_path() / name, name}, "install NVRTC again");
}

}  // namespace

DeviceInfo architecture_info(int sm) {
  DeviceInfo info = {.api = Api::cuda,
                     .max_threads = 1024,
                     .shared_bytes = 48 << 10,
                     .argument_bytes = 1024,
                     .subgroup = 32,
                     .features = format("#define SM {}\n", sm)};
  if (sm >= 70) info.fp16_tile = {16, 16, 16};
  if (sm >= 80) info.tf32_tile = {16, 16, 8};
  return info;
}

Nvrtc Nvrtc::find(int sm, int newest_major) {
  const std::vector<fs::path> folders = nvrtc_folders();
  std::string cause;
  for (int major = newest_major; major >= 11; --major) {
    const std::string name = major == 11 ? "libnvrtc.so.11.2" : format("libnvrtc.so.{}", major);
    for (const fs::path& folder : folders) {
      std::optional<SharedLibrary> library;
      try {
        library.emplace(folder / name);
        require(knows(*library, sm), "{} does not know it", library->path().string());
        load_builtins(*library);
        return {*library, sm};
      } catch (const Error& error) {
        if (library) cause = format(" ({})", error.what());
      }
    }
  }
  // CUDA 13 has dropped the architectures before sm_75.
  const int wanted = sm < 75 ? std::min(newest_major, 12) : newest_major;
  fail(
      "there is no NVRTC, CUDA's compiler, for sm_{} and a driver of CUDA {}{}; install CUDA's "
      "toolkit, or run `pip install {}`",
      sm, newest_major, cause,
      wanted <= 12 ? format("nvidia-cuda-nvrtc-cu{}", wanted)
                   : format("'nvidia-cuda-nvrtc<{}'", wanted + 1));
}

Nvrtc::Nvrtc(const SharedLibrary& library, int sm)
    : fingerprint(fingerprint_of(library.path())), sm_(sm) {
  library.bind(create_, "nvrtcCreateProgram");
  library.bind(destroy_, "nvrtcDestroyProgram");
  library.bind(compile_, "nvrtcCompileProgram");
  library.bind(log_size_, "nvrtcGetProgramLogSize");
  library.bind(log_, "nvrtcGetProgramLog");
  library.bind(cubin_size_, "nvrtcGetCUBINSize");
  library.bind(cubin_, "nvrtcGetCUBIN");
}

Nvrtc::Compiled Nvrtc::compile(const std::string& source) const {
  Compiled first = compile(source, false);
  return first.spills() ? compile(source, true) : first;
}

Nvrtc::Compiled Nvrtc::compile(const std::string& source, bool needs_registers) const {
  Unit unit = nullptr;
  require(create_(&unit, source.c_str(), "kernel", 0, nullptr, nullptr) == 0,
          "there is no memory left to compile a kernel");
  const std::unique_ptr<Unit, decltype(destroy_)> owner(&unit, destroy_);
  const auto read = [&](auto size_of, auto get) {
    std::size_t size = 0;
    size_of(unit, &size);
    std::string bytes(size, '\0');
    get(unit, bytes.data());
    return bytes;
  };

  const std::string architecture = format("--gpu-architecture=sm_{}", sm_);
  const std::array options = {architecture.c_str(),
                              "--std=c++17",
                              "--device-as-default-execution-space",
                              "--disable-warnings",
                              "--ptxas-options=--verbose",
                              needs_registers ? "-DNEEDS_REGISTERS=1" : "-DNEEDS_REGISTERS=0"};
  const bool is_compiled = compile_(unit, options.size(), options.data()) == 0;
  const std::string text = read(log_size_, log_);
  std::string log(trimmed(text.substr(0, text.find('\0'))));
  require(is_compiled, "NVRTC cannot compile a kernel; update it, or use Vulkan. It says: {}", log);
  return {read(cubin_size_, cubin_), std::move(log)};
}

}  // namespace skerry::gpu::cuda
