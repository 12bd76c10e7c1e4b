#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <vector>
#include "core/platform/files/paths.h"

namespace skerry {

using Paths = std::vector<std::filesystem::path>;

/// What a command reads, and so must not write. Files are compared by identity, so that no link and
/// no spelling of a path hides one.
class InputFiles {
 public:
  InputFiles() = default;

  /// `list` gives files, and folders of samples. It may be slow, so it is called only once an
  /// output is about to replace something. `model` may be empty, and serves to word the error.
  explicit InputFiles(std::function<Paths()> list, std::filesystem::path model = {})
      : list_(std::move(list)), model_(std::move(model)) {}

  Paths paths() const { return list_ ? list_() : Paths(); }

  bool holds(const std::filesystem::path& file) const;

  /// Throws if it holds `output`.
  void spare(const std::filesystem::path& output) const;

 private:
  std::function<Paths()> list_;
  std::filesystem::path model_;

  /// Copies share it, so that the list is made once.
  std::shared_ptr<std::optional<std::set<FileIdentity>>> files_ =
      std::make_shared<std::optional<std::set<FileIdentity>>>();
};

}  // namespace skerry
