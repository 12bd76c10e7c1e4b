#include "base/cpu.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>

#include "base/cpu_quota.h"
#include "base/error.h"
#include "base/text.h"

namespace skerry {
namespace {

constexpr std::array<std::string_view, 4> isa_names = {"scalar", "neon", "avx2", "avx512"};

}  // namespace

std::string_view name_of(Isa isa) { return isa_names[static_cast<std::size_t>(isa)]; }

std::vector<Isa> supported_isas() {
  std::vector<Isa> isas = {Isa::scalar};
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) isas.push_back(Isa::avx2);
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")) {
    isas.push_back(Isa::avx512);
  }
#elif defined(__aarch64__)
  isas.push_back(Isa::neon);
#endif
  return isas;
}

Isa default_isa() {
  std::vector<Isa> isas = supported_isas();
  const char* cap = std::getenv("SKERRY_ISA");
  if (cap != nullptr && *cap != '\0') {
    const auto* name = std::ranges::find(isa_names, lowercase(cap));
    require(name != isa_names.end(),
            "SKERRY_ISA is '{}'; unset it, or set it to scalar, neon, avx2 or avx512", cap);
    std::erase_if(isas, [&](Isa isa) { return static_cast<int>(isa) > name - isa_names.begin(); });
  }
  return isas.back();
}

bool has_bf16([[maybe_unused]] Isa isa) {
#if defined(__x86_64__)
  return isa == Isa::avx512 && __builtin_cpu_supports("avx512bf16");
#else
  return false;
#endif
}

int usable_cores() {
  cpu_set_t mask;
  const int cores = sched_getaffinity(0, sizeof mask, &mask) == 0
                        ? CPU_COUNT(&mask)
                        : static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
  return std::max(1, std::min(cores, cpu_quota().value_or(cores)));
}

std::size_t l2_cache_bytes() {
  static const std::size_t bytes = [] {
    std::size_t kilobytes = 0;
    std::ifstream("/sys/devices/system/cpu/cpu0/cache/index2/size") >> kilobytes;
    // Where the system does not say, assume a Raspberry Pi 5's. A larger L2 is a shared one.
    return std::clamp<std::size_t>(kilobytes > 0 ? kilobytes : 512, 256, 2048) * 1024;
  }();
  return bytes;
}

std::string cpu_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    const std::size_t colon = line.find(": ");
    if ((line.starts_with("model name") || line.starts_with("Model")) && colon != line.npos) {
      return line.substr(colon + 2);
    }
  }
  return "unknown CPU";
}

}  // namespace skerry
