#include "backends/gpu/compile_only.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <map>
#include <mutex>

#include "backends/gpu/cuda/nvrtc.h"
#include "backends/gpu/driver/failures.h"
#include "core/base/text.h"
#include "core/platform/process/process.h"

namespace skerry::gpu {
namespace {

struct ZeroedMemory final : Memory {
  explicit ZeroedMemory(Index bytes) : block(std::calloc(bytes + 256, 1), std::free) {
    address = round_up(reinterpret_cast<Address>(block.get()), 256);
    mapped =
        static_cast<std::byte*>(block.get()) + (address - reinterpret_cast<Address>(block.get()));
  }

  std::shared_ptr<void> block;
};

struct IdleCommands final : Commands {
  void run() override {}
  std::vector<double> time() override { return std::vector<double>(count); }

  std::size_t count = 0;
};

/// The names of the kernel files that a source holds, but for those that any may hold.
std::string files_in(const std::string& source) {
  constexpr std::string_view mark = "// From ";
  std::vector<std::string> names;
  for (const std::string_view line : split(source, "\n")) {
    if (line.starts_with(mark) && line.ends_with(".glsl") && !line.ends_with(" faults.glsl"))
      names.emplace_back(line.substr(mark.size()));
  }
  return join(names, "+");
}

class CompileOnlyDriver final : public Driver {
 public:
  explicit CompileOnlyDriver(int sm)
      : info_(cuda::architecture_info(sm)), compiler_(cuda::Nvrtc::find(sm, 13)) {
    info_.name = format("sm_{}", sm);
    info_.identity = format("only compiled for {} by {}", info_.name, compiler_.fingerprint);
    info_.compute_units = sm == 87 ? 8 : 132;
    info_.memory_bytes = Index{8} << 30;
  }

  const DeviceInfo& info() const override { return info_; }

  std::unique_ptr<Memory> allocate(Index bytes, Memory::Place /*place*/) override {
    if (bytes > info_.memory_bytes) fail_for_memory(info_, bytes);
    return std::make_unique<ZeroedMemory>(bytes);
  }

  /// Gives the line to print for a clean kernel, so that it is printed from the disk's cache too.
  std::string compile(const std::string& source) override {
    // A test of the compiler's errors gives it something that is no kernel.
    if (!source.ends_with("ENTRY_POINT\n")) return compiler_.compile(source).cubin;
    const std::string files = files_in(source);
    if (!is_sampled(files)) return "";
    std::string log;
    try {
      log = compiler_.compile(source).log;
    } catch (const Error& error) {
      log = error.what();
    }
    if (log.find(" 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads") != log.npos)
      return format("nvrtc: clean {}\n", files);
    const testing::TestInfo* test = testing::UnitTest::GetInstance()->current_test_info();
    fmt::print(stderr, "nvrtc: FAULT {} in {}.{}\n{}\n", files, test->test_suite_name(),
               test->name(), log);
    return "";
  }

  std::unique_ptr<Program> load(std::string_view binary) override {
    fmt::print(stderr, "{}", binary);
    return std::make_unique<Program>();
  }

  std::unique_ptr<Commands> record(std::vector<Dispatch> dispatches) override {
    auto commands = std::make_unique<IdleCommands>();
    commands->count = dispatches.size();
    return commands;
  }

 private:
  bool is_sampled(const std::string& files) {
    const std::scoped_lock lock(mutex_);
    return !sample_ || ++seen_[files] <= *sample_;
  }

  DeviceInfo info_;
  cuda::Nvrtc compiler_;
  std::optional<Index> sample_ = parse_whole(environment("SKERRY_TEST_SAMPLE"));
  std::mutex mutex_;
  std::map<std::string, Index> seen_;
};

}  // namespace

std::unique_ptr<Driver> make_compile_only_driver(std::string_view name) {
  return std::make_unique<CompileOnlyDriver>(parse_whole(name.substr(3)).value());
}

}  // namespace skerry::gpu
