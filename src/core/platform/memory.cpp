#include "core/platform/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "core/base/shape.h"
#include "core/base/text.h"
#include "core/platform/files/system_files.h"
#include "core/platform/process/process.h"

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, bytes)
#define ASAN_UNPOISON_MEMORY_REGION(start, bytes)
#endif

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
  const std::size_t alignment = huge ? huge_page : memory_alignment;
  // posix_memalign is avoided because glibc 2.36 cannot reuse a freed block of the same size for
  // it. A loop that keeps a small tensor from each round would then grow by a large one each time.
  std::size_t space = bytes + alignment;
  void* const block = bytes > physical_memory() ? nullptr : std::malloc(space);
  if (block == nullptr) {
    fail("cannot allocate {} on a machine with {} of memory; use a smaller batch or input",
         byte_text(static_cast<double>(bytes)), byte_text(static_cast<double>(physical_memory())));
  }
  void* start = block;
  std::align(alignment, bytes, start, space);
  ASAN_POISON_MEMORY_REGION(block, bytes + alignment);
  ASAN_UNPOISON_MEMORY_REGION(start, bytes);
  if (huge) madvise(start, bytes / huge_page * huge_page, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(start), [block](std::byte*) { std::free(block); }};
}

void check_tensor_size(std::size_t bytes) {
  static const double limit = [] {
    const std::string setting = environment("SKERRY_MAX_TENSOR_MB");
    if (setting.empty()) return 0x1p31;
    char* end = nullptr;
    const double megabytes = std::strtod(setting.c_str(), &end);
    require(*end == '\0' && megabytes > 0, "SKERRY_MAX_TENSOR_MB is '{}'; set it to a number",
            setting);
    return megabytes * 1e6;
  }();
  if (static_cast<double>(bytes) <= limit) return;
  fail("a tensor of {} is over the limit of {}; use a smaller input, or raise SKERRY_MAX_TENSOR_MB",
       byte_text(static_cast<double>(bytes)), byte_text(limit));
}

std::size_t peak_memory_bytes() {
  // The figure of getrusage survives exec, so it may be that of the parent process.
  return system_bytes("/proc/self/status", "VmHWM").value_or(0);
}

}  // namespace skerry
