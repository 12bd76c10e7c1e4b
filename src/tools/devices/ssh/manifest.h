#pragma once

#include <filesystem>
#include <map>
#include <set>

namespace skerry::ssh {

/// The folders, files and links that a board needs, so that the command's paths mean the same
/// there. Every path in it is absolute and has no link among its folders.
struct Manifest {
  std::set<std::filesystem::path> folders;
  std::set<std::filesystem::path> files;
  std::map<std::filesystem::path, std::filesystem::path> links;  ///< Broken ones too

  /// Adds the folders and links along `path`, and returns where it leads. Nothing needs to exist
  /// there.
  std::filesystem::path follow(const std::filesystem::path& path);

  /// Follows `path`, and adds the file or everything below the folder. Throws for a pipe or a
  /// device.
  void add(const std::filesystem::path& path);

 private:
  std::filesystem::path follow(std::filesystem::path from, const std::filesystem::path& path);
  void add_place(const std::filesystem::path& place);

  std::set<std::filesystem::path> listed_;
};

}  // namespace skerry::ssh
