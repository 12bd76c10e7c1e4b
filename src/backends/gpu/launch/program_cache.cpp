#include "backends/gpu/launch/program_cache.h"

#include <set>

#include "backends/gpu/driver/failures.h"
#include "backends/gpu/launch/disk_cache.h"
#include "backends/gpu/launch/kernel_files.h"
#include "core/base/interrupt.h"
#include "core/platform/files/atomic_file.h"
#include "core/platform/process/process.h"
#include "core/platform/thread_pool.h"

namespace skerry::gpu {

std::unique_ptr<Program> ProgramCache::build(const std::string& source) const {
  const std::string text = resolve_includes(source);
  // For those who read or compile the kernels by other means.
  if (const std::filesystem::path dump = environment("SKERRY_GPU_DUMP"); !dump.empty())
    write_file(dump / (entry_name(text) + ".txt"), text);

  const std::string key = driver_.info().identity + text;
  std::string binary = read_cached(key);
  if (binary.empty()) {
    binary = driver_.compile(text);
    keep_cached(key, binary);
  }
  return driver_.load(binary);
}

std::vector<const Program*> ProgramCache::get(std::span<const std::string> sources) {
  require_own_process();
  std::vector<const std::string*> missing;
  {
    const std::scoped_lock lock(mutex_);
    std::set<std::string_view> seen;
    for (const std::string& source : sources) {
      if (!programs_.contains(source) && seen.insert(source).second) missing.push_back(&source);
    }
  }
  if (!missing.empty()) {
    ThreadPool(missing.size() == 1 ? 1 : 0).run(std::ssize(missing), [&](Index i, int /*worker*/) {
      check_interrupt();
      std::unique_ptr<Program> program = build(*missing[i]);
      const std::scoped_lock lock(mutex_);
      programs_.try_emplace(*missing[i], std::move(program));
    });
  }
  const std::scoped_lock lock(mutex_);
  std::vector<const Program*> programs;
  for (const std::string& source : sources) programs.push_back(programs_.at(source).get());
  return programs;
}

}  // namespace skerry::gpu
