#include "tools/devices/ssh/file_store.h"

#include <fstream>
#include <map>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/encoding/content_hash.h"

namespace skerry::ssh {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::days kept_unused(30);

}  // namespace

FileStore::FileStore(fs::path folder) : folder_(std::move(folder)) {
  fs::create_directories(folder_);
}

bool FileStore::has(const std::string& hash, std::uintmax_t size) const {
  std::error_code missing;
  if (fs::file_size(folder_ / hash, missing) != size) return false;
  fs::last_write_time(folder_ / hash, fs::file_time_type::clock::now(), missing);
  return true;
}

void FileStore::make_room(std::uintmax_t bytes, const std::set<std::string>& kept) const {
  std::multimap<fs::file_time_type, fs::path> by_age;
  std::uintmax_t room = fs::space(folder_).available;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
    if (kept.contains(entry.path().filename())) continue;
    by_age.emplace(entry.last_write_time(), entry.path());
    room += entry.file_size();
  }
  require(bytes <= room,
          "its disk is full: the files take {}, and there is room for {} in '{}'; make more",
          byte_text(static_cast<double>(bytes)), byte_text(static_cast<double>(room)),
          folder_.parent_path().string());
  for (const auto& [used, path] : by_age) {
    const bool is_recent = fs::file_time_type::clock::now() - used < kept_unused;
    if (is_recent && fs::space(folder_).available >= bytes) break;
    fs::remove(path);
  }
}

void FileStore::receive(const std::string& hash, Channel& channel) const {
  // Only one command has the board at a time, so one temporary name is enough, and a crash leaves
  // at most one such file.
  const fs::path partial = folder_ / "partial";
  std::ofstream file(partial, std::ios::binary);
  const auto check = [&] {
    if (!file)
      throw fs::filesystem_error("cannot write", partial, {errno, std::generic_category()});
  };
  ContentHash sum;
  try {
    channel.receive_contents([&](std::string_view piece) {
      sum.add(piece);
      file << piece;
      check();
    });
    file.close();
    check();
    require(sum.text() == hash, "a file changed while it was being sent; try again");
  } catch (...) {
    remove("partial");
    throw;
  }
  fs::rename(partial, folder_ / hash);
}

void FileStore::sync() const { File::open_to_read(folder_).sync_file_system(); }

void FileStore::remove(const std::string& hash) const {
  std::error_code ignored;
  fs::remove(folder_ / hash, ignored);
}

void link_or_copy(const fs::path& file, const fs::path& place) {
  fs::create_directories(place.parent_path());
  std::error_code refused;
  fs::create_hard_link(file, place, refused);
  // FAT has no hard links, and other file systems limit their number.
  if (refused) fs::copy_file(file, place);
}

}  // namespace skerry::ssh
