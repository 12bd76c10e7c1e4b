#include "base/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>

#include "base/shape.h"
#include "base/text.h"

namespace skerry {
namespace {

constexpr std::size_t huge_page = std::size_t{2} << 20;

std::size_t physical_memory() {
  static const auto bytes = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) *
                            static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  return bytes;
}

}  // namespace

std::shared_ptr<std::byte> allocate(std::size_t bytes) {
  // Huge pages spare weights and arenas most of their page faults and TLB misses.
  const bool huge = bytes >= huge_page;
  void* block = nullptr;
  if (bytes > physical_memory() ||
      posix_memalign(&block, huge ? huge_page : memory_alignment, bytes > 0 ? bytes : 1) != 0) {
    fail("cannot allocate {} on a machine with {} of memory; use a smaller batch or input",
         byte_text(static_cast<double>(bytes)), byte_text(static_cast<double>(physical_memory())));
  }
  if (huge) madvise(block, bytes / huge_page * huge_page, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(block), [](std::byte* p) { std::free(p); }};
}

void check_tensor_size(std::size_t bytes) {
  static const double limit = [] {
    const char* setting = std::getenv("SKERRY_MAX_TENSOR_MB");
    if (setting == nullptr || *setting == '\0') return 0x1p31;
    char* end = nullptr;
    const double megabytes = std::strtod(setting, &end);
    require(*end == '\0' && megabytes > 0, "SKERRY_MAX_TENSOR_MB is '{}'; set it to a number",
            setting);
    return megabytes * 1e6;
  }();
  if (static_cast<double>(bytes) <= limit) return;
  fail("a tensor of {} is over the limit of {}; use a smaller input, or raise SKERRY_MAX_TENSOR_MB",
       byte_text(static_cast<double>(bytes)), byte_text(limit));
}

std::size_t peak_memory_bytes() {
  // Not getrusage: its figure survives exec, and so may be that of the parent process.
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("VmHWM:")) return std::stoull(line.substr(6)) * 1024;
  }
  return 0;
}

}  // namespace skerry
