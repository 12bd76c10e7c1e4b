#include "core/platform/cpu.h"

#include <sched.h>
#include <sys/auxv.h>
#include <unistd.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include <algorithm>
#include <array>
#include <cstdlib>
#include <set>

#include "core/base/error.h"
#include "core/base/shape.h"
#include "core/base/text.h"
#include "core/platform/files/system_files.h"
#include "core/platform/process/process.h"

namespace skerry {
namespace {

constexpr std::array<std::string_view, 8> isa_names = {
    "scalar", "neon", "neon_dot", "neon_i8mm", "avx2", "avx_vnni", "avx512", "avx512_vnni"};

#ifdef __x86_64__
/// Not every compiler's `__builtin_cpu_supports` knows it.
bool has_avx_vnni() {
  std::array<unsigned, 4> r{};
  return __get_cpuid_count(7, 1, r.data(), &r[1], &r[2], &r[3]) != 0 && (r[0] & bit_AVXVNNI) != 0;
}
#endif

std::optional<int> quota_in(const std::string& folder) {
  // Version 2 of control groups has "QUOTA PERIOD" in one file, and version 1 a file for each.
  std::string text = system_text(folder + "/cpu.max");
  if (text.empty())
    text = system_text(folder + "/cpu.cfs_quota_us") + " " +
           system_text(folder + "/cpu.cfs_period_us");
  const auto words = split(text, " ");
  if (words.size() != 2) return std::nullopt;
  const Index quota = parse_whole(words[0]).value_or(0);
  const Index period = parse_whole(words[1]).value_or(0);
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(divide_up(quota, period));
}

}  // namespace

std::string_view name_of(Isa isa) { return isa_names[static_cast<std::size_t>(isa)]; }

std::vector<Isa> supported_isas() {
  std::vector<Isa> isas = {Isa::scalar};
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    isas.push_back(Isa::avx2);
    static const bool with_dots = has_avx_vnni();  // In a virtual machine, asking is slow
    if (with_dots) isas.push_back(Isa::avx_vnni);
  }
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")) {
    isas.push_back(Isa::avx512);
    if (__builtin_cpu_supports("avx512vnni")) isas.push_back(Isa::avx512_vnni);
  }
#elif defined(__aarch64__)
  isas.push_back(Isa::neon);
  if ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0) {
    isas.push_back(Isa::neon_dot);
    if ((getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0) isas.push_back(Isa::neon_i8mm);
  }
#endif
  return isas;
}

Isa default_isa() {
  std::vector<Isa> isas = supported_isas();
  if (const std::string cap = environment("SKERRY_ISA"); !cap.empty()) {
    const auto* name = std::ranges::find(isa_names, lowercase(cap));
    require(name != isa_names.end(), "SKERRY_ISA is '{}'; unset it, or set it to one of {}", cap,
            join(std::vector<std::string>(isa_names.begin(), isa_names.end())));
    std::erase_if(isas, [&](Isa isa) { return static_cast<int>(isa) > name - isa_names.begin(); });
  }
  return isas.back();
}

bool has_bf16([[maybe_unused]] Isa isa) {
#if defined(__x86_64__)
  return isa >= Isa::avx512 && __builtin_cpu_supports("avx512bf16");
#else
  return false;
#endif
}

bool has_spare_adders() {
#if defined(__x86_64__)
  return __builtin_cpu_is("amd") && !__builtin_cpu_is("amdfam15h");
#else
  return false;
#endif
}

int usable_cores() {
  cpu_set_t mask;
  const bool has_mask = sched_getaffinity(0, sizeof mask, &mask) == 0;
  const long end = has_mask ? CPU_SETSIZE : sysconf(_SC_NPROCESSORS_ONLN);
  std::vector<int> cpus;
  for (int cpu = 0; cpu < end; ++cpu) {
    if (!has_mask || CPU_ISSET(cpu, &mask)) cpus.push_back(cpu);
  }
  const int cores = physical_cores(cpus);
  return std::max(1, std::min(cores, cpu_quota().value_or(cores)));
}

std::size_t l2_cache_bytes() {
  static const std::size_t bytes = [] {
    const std::string text = system_text("/sys/devices/system/cpu/cpu0/cache/index2/size");
    const std::size_t kilobytes = std::strtoul(text.c_str(), nullptr, 10);
    // Where the system does not say, assume a Raspberry Pi 5's. A larger L2 is a shared one.
    return std::clamp<std::size_t>(kilobytes > 0 ? kilobytes : 512, 256, 2048) * 1024;
  }();
  return bytes;
}

std::string cpu_name() {
  const char* file = "/proc/cpuinfo";
  if (auto name = system_field(file, "model name")) return *name;
  return system_field(file, "Model").value_or("unknown CPU");
}

std::optional<int> cpu_quota(const std::string& root) {
  std::optional<int> least;
  const std::string groups = system_text(root + "/proc/self/cgroup");
  // Lines read "0::/path" in version 2, and "3:cpu,cpuacct:/path" in version 1.
  for (const std::string_view line : split(groups, "\n")) {
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == line.npos) continue;
    const std::string_view controllers = line.substr(first + 1, second - first - 1);
    if (!controllers.empty() && format(",{},", controllers).find(",cpu,") == line.npos) continue;
    // A limit on any ancestor applies too.
    for (std::string path(line.substr(second + 1));; path.resize(path.rfind('/'))) {
      if (const auto quota = quota_in(format("{}/sys/fs/cgroup/{}{}", root, controllers, path))) {
        least = std::min(*quota, least.value_or(*quota));
      }
      if (path.find('/') == path.npos) break;
    }
  }
  return least;
}

int physical_cores(std::span<const int> cpus, const std::string& root) {
  // A core is identified by the first CPU in its list, which looks like "0-1" or "2,18".
  std::set<Index> cores;
  for (const int cpu : cpus) {
    const std::string siblings = system_text(
        format("{}/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", root, cpu));
    cores.insert(parse_whole(siblings.substr(0, siblings.find_first_of(",-"))).value_or(cpu));
  }
  return static_cast<int>(cores.size());
}

}  // namespace skerry
