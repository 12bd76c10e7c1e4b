#pragma once

#include <filesystem>
#include <set>

#include "tools/devices/ssh/channel.h"

namespace skerry::ssh {

/// Makes a hard link to the file, or else a copy, and creates the folder for it.
void link_or_copy(const std::filesystem::path& file, const std::filesystem::path& place);

/// The files that a board was sent, by the hashes of their contents. They are never changed.
class FileStore {
 public:
  explicit FileStore(std::filesystem::path folder);

  /// Whether the file is stored. Asking counts as a use of it.
  bool has(const std::string& hash, std::uintmax_t size) const;

  /// Drops the files that were long unused, and then the least recently used, until `bytes` more
  /// fit. Throws if they cannot.
  void make_room(std::uintmax_t bytes, const std::set<std::string>& kept) const;

  /// Throws if what comes has another hash, or cannot be stored.
  void receive(const std::string& hash, Channel& channel) const;

  /// Flushes the received files to the disk, so that they survive a power cut and no write disturbs
  /// a measurement.
  void sync() const;

  void remove(const std::string& hash) const;

  std::filesystem::path path_of(const std::string& hash) const { return folder_ / hash; }

 private:
  std::filesystem::path folder_;
};

}  // namespace skerry::ssh
