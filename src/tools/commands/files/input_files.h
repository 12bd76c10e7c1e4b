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

/// The files that a command reads, and so must not overwrite. They are compared by device and
/// inode, so a link or another spelling of a path is recognized too.
class InputFiles {
 public:
  InputFiles() = default;

  /// `list` returns files and folders of samples. It may be slow, so it is called only when an
  /// output would replace a file. `model` is only for the error message, and may be empty.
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
