#include "backends/gpu/launch/program_cache.h"

#include <set>

#include "backends/gpu/launch/kernel_files.h"
#include "core/base/interrupt.h"
#include "core/encoding/content_hash.h"
#include "core/platform/files/atomic_file.h"
#include "core/platform/process/process.h"
#include "core/platform/thread_pool.h"

namespace skerry::gpu {
namespace {

std::string hash_text(std::string_view text) {
  ContentHash hash;
  hash.add(text);
  return hash.text();
}

/// A cached file is the hash of a binary and then that binary, since a driver may crash on a
/// damaged one. Gives an empty string for a file that is missing or damaged.
std::string read_binary(const std::filesystem::path& path) {
  const File file = File::open_to_read(path);
  const std::string contents = file ? file.contents() : "";
  std::string binary = contents.substr(std::min(contents.size(), hash_text("").size()));
  return contents.starts_with(hash_text(binary)) ? binary : "";
}

void keep_binary(const std::filesystem::path& path, const std::string& binary) {
  try {
    write_file(path, hash_text(binary) + binary);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): without a cache, only time is lost
  }
}

}  // namespace

std::filesystem::path cache_folder() {
  const std::filesystem::path cache = environment("XDG_CACHE_HOME");
  const std::filesystem::path home = environment("HOME");
  if (cache.is_absolute()) return cache / "skerry/gpu";
  return home.is_absolute() ? home / ".cache/skerry/gpu" : "";
}

std::unique_ptr<Program> ProgramCache::build(const std::string& source) const {
  const std::string text = resolve_includes(source);
  // For those who read or compile the kernels by other means.
  if (const std::filesystem::path dump = environment("SKERRY_GPU_DUMP"); !dump.empty())
    write_file(dump / (hash_text(text) + ".txt"), text);

  const std::filesystem::path folder = cache_folder();
  const std::filesystem::path path = folder / hash_text(driver_.info().identity + text);
  std::string binary = folder.empty() ? "" : read_binary(path);
  if (binary.empty()) {
    binary = driver_.compile(text);
    if (!folder.empty()) keep_binary(path, binary);
  }
  return driver_.load(binary);
}

std::vector<const Program*> ProgramCache::get(std::span<const std::string> sources) {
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
