#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace skerry {

/// Whether the path exists. False also if that cannot be found out.
bool is_there(const std::filesystem::path& path);

/// What the path leads to. Unlike `std::filesystem::status`, it never throws.
std::filesystem::file_status status_of(const std::filesystem::path& path);
inline bool is_folder(const std::filesystem::path& path) { return is_directory(status_of(path)); }

/// The same for every path that leads to one file, and different for any two files.
using FileIdentity = std::pair<std::uintmax_t, std::uintmax_t>;

/// Nothing unless `path` leads to a regular file.
std::optional<FileIdentity> identity_of(const std::filesystem::path& path);

/// The paths that match a shell pattern such as "/sys/class/hwmon/*", sorted.
std::vector<std::filesystem::path> matching_paths(const std::filesystem::path& pattern);

/// Up to 64 bytes that the file system keeps with a file, under a name such as "user.note". Empty
/// if there are none. Neither function follows a link.
std::string extended_attribute(const std::filesystem::path& path, const char* name);

/// Does nothing on a file system that has no extended attributes.
void set_extended_attribute(const std::filesystem::path& path, const char* name,
                            std::string_view value);

/// A new folder among the system's temporary files, which is deleted with this object.
class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace skerry
