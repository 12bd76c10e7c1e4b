#pragma once

#include <filesystem>
#include <map>
#include <set>

namespace skerry::ssh {

/// The part of this machine's files that a board must have for some paths to mean the same there.
/// Every path in it is absolute, and passes through no link.
struct Manifest {
  std::set<std::filesystem::path> folders;
  std::set<std::filesystem::path> files;
  std::map<std::filesystem::path, std::filesystem::path> links;  ///< Broken ones too

  /// Adds the folders and links on the way, and gives where `path` leads, if anything is there or
  /// not.
  std::filesystem::path follow(const std::filesystem::path& path);

  /// The same, and adds the file, or all below the folder. Throws for a pipe or a device.
  void add(const std::filesystem::path& path);

 private:
  std::filesystem::path follow(std::filesystem::path from, const std::filesystem::path& path);
  void add_place(const std::filesystem::path& place);

  std::set<std::filesystem::path> listed_;
};

}  // namespace skerry::ssh
