#pragma once

#include <cstdlib>

#include "backends/gpu/twin_case.h"
#include "core/platform/files/paths.h"
#include "core/platform/process/process.h"

namespace skerry::gpu {

/// The driver under test, with another description and perhaps a fault.
class WrappedDriver final : public Driver {
 public:
  /// Kernels whose source holds `spoiled` store twice each value. If that is empty, none does.
  explicit WrappedDriver(DeviceInfo info, std::string spoiled = "")
      : info_(std::move(info)), spoiled_(std::move(spoiled)) {
    info_.identity += spoiled_;
  }

  const DeviceInfo& info() const override { return info_; }

  std::unique_ptr<Memory> allocate(Index bytes, Memory::Place place) override {
    return inner_.allocate(bytes, place);
  }

  std::string compile(const std::string& source) override {
    std::string text = source;
    if (!spoiled_.empty() && text.find(spoiled_) != text.npos) {
      constexpr std::string_view head = " v) {";
      for (std::size_t at = 0; (at = text.find("\ninline void store", at + 1)) != text.npos;) {
        const std::size_t body = text.find(head, at);
        if (body < text.find('\n', at + 1)) text.insert(body + head.size(), " v = v + v;");
      }
    }
    return inner_.compile(text);
  }

  std::unique_ptr<Program> load(std::string_view binary) override { return inner_.load(binary); }

  std::unique_ptr<Commands> record(std::vector<Dispatch> dispatches) override {
    return inner_.record(std::move(dispatches));
  }

 private:
  Driver& inner_ = *test_device().driver;
  DeviceInfo info_;
  std::string spoiled_;
};

/// Sets an environment variable while it lives, or unsets it if `value` is null.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const char* value) : name_(name) {
    if (const char* old = std::getenv(name)) old_ = old;
    set(value);
  }
  ~ScopedVariable() { set(old_ ? old_->c_str() : nullptr); }
  ScopedVariable(const ScopedVariable&) = delete;

 private:
  void set(const char* value) const {
    value != nullptr ? setenv(name_, value, 1) : unsetenv(name_);
  }

  const char* name_;
  std::optional<std::string> old_;
};

/// An empty cache on disk, while it lives.
struct ScopedCache {
  TemporaryFolder folder;
  ScopedVariable variable{"SKERRY_GPU_CACHE", folder.path().c_str()};
};

}  // namespace skerry::gpu
