#include "tools/commands/files/output_folder.h"

#include <sstream>

#include "core/base/error.h"
#include "core/encoding/content_hash.h"
#include "core/platform/files/atomic_file.h"
#include "core/platform/files/blob.h"
#include "core/platform/files/folder_change.h"

namespace skerry {
namespace {

namespace fs = std::filesystem;

constexpr const char* attribute = "user.skerry.checksum";
constexpr const char* aside_folder = ".skerry-earlier";

/// Of a file's contents, or of where a link points. Empty for anything else.
std::string checksum_of(const fs::path& path) {
  std::error_code missing;
  const fs::file_status status = fs::symlink_status(path, missing);
  if (!fs::is_symlink(status)) return fs::is_regular_file(status) ? hash_of(path) : "";
  ContentHash hash;
  hash.add(fs::read_symlink(path, missing).native());
  return hash.text();
}

/// Checksums by name. A record has one line for each: the checksum, a space and the name.
using Record = std::map<std::string, std::string>;

Record read_record(const fs::path& file) {
  Record record;
  std::istringstream lines(contents_if_any(file));
  for (std::string checksum, name; lines >> checksum && std::getline(lines.ignore(), name);) {
    if (name.ends_with('\r')) name.pop_back();
    // The folder may come from someone else, and its record must not reach outside it.
    const fs::path path = fs::path(name).lexically_normal();
    if (!name.empty() && path.is_relative() && *path.begin() != "..") record[name] = checksum;
  }
  return record;
}

/// Decides whether each file of a folder is Skerry's or the user's.
class Ownership {
 public:
  enum class Owner { nobody, skerry, unknown, user };

  Ownership(const OutputFolder& folder, const FileSet& names)
      : folder_(folder),
        record_(folder.record.empty() ? Record() : read_record(folder.path / folder.record)),
        earlier_(folder.earlier ? folder.earlier(names) : EarlierFiles()) {}

  Owner owner(const std::string& name) const {
    const fs::path path = folder_.path / name;
    if (!is_there(path)) return Owner::nobody;
    const auto known = earlier_.find(name);
    const auto recorded = record_.find(name);
    if (known != earlier_.end() && known->second == Earlier::expendable) return Owner::skerry;
    if (known == earlier_.end() && recorded == record_.end()) return Owner::user;

    const std::string checksum = checksum_of(path);
    if (recorded != record_.end() && recorded->second == checksum) return Owner::skerry;
    if (known == earlier_.end() || checksum.empty()) return Owner::user;
    if (const std::string carried = extended_attribute(path, attribute); !carried.empty())
      return carried == checksum ? Owner::skerry : Owner::user;
    if (recorded != record_.end()) return Owner::user;
    if (known->second == Earlier::unverified) return Owner::unknown;
    return fs::is_symlink(path) ? Owner::user : Owner::skerry;
  }

  /// The earlier result's files that are not among `names`.
  FileSet outdated(const FileSet& names) const {
    FileSet others;
    for (const auto& [name, checksum] : record_) others.insert(name);
    for (const auto& [name, known] : earlier_) others.insert(name);
    std::erase_if(others, [&](const std::string& name) {
      return names.contains(name) || name == folder_.record;
    });
    return others;
  }

  /// Throws unless the user's file of that name may stay.
  void require_may_stay(const std::string& name) const {
    require(folder_.may_stay && folder_.may_stay(name),
            "cannot write the results: '{}' is not from an earlier {}, or was changed since, and "
            "would be lost; move it, or give another folder",
            (folder_.path / name).string(), folder_.noun);
  }

 private:
  const OutputFolder& folder_;
  Record record_;
  EarlierFiles earlier_;
};

using Owner = Ownership::Owner;

/// Copies those files into a new hidden folder among the drafts, and returns where that folder will
/// be.
fs::path set_aside(const FileSet& names, const fs::path& folder, const fs::path& drafts) {
  fs::path aside = aside_folder;
  for (int n = 2; is_there(folder / aside); ++n) aside = format("{}-{}", aside_folder, n);
  for (const std::string& name : names) {
    const fs::path copy = drafts / aside / name;
    fs::create_directories(copy.parent_path());
    fs::is_symlink(folder / name) ? fs::create_symlink(fs::canonical(folder / name), copy)
                                  : write_file(copy, as_text(Blob::map(folder / name).bytes()));
  }
  return folder / aside;
}

}  // namespace

void check_output(const fs::path& output, const InputFiles& inputs) {
  inputs.spare(output);
  // Opening a pipe twice would end its reader's input.
  if (!is_fifo(status_of(output))) const AtomicFile trial(output);
}

bool file_mentions(const fs::path& file, std::string_view text) {
  return is_regular_file(status_of(file)) &&
         as_text(Blob::map(file).bytes()).find(text) != std::string_view::npos;
}

void OutputFolder::check(const FileSet& names) const {
  require(!is_there(path) || is_folder(path),
          "cannot write files in '{}': it is a file; give a folder for the results", path.string());
  // With another writer half done, the record and the files could seem to disagree.
  std::optional<FolderChange> turn;
  if (is_there(path)) turn.emplace(path);
  const Ownership ownership(*this, names);
  for (const std::string& name : names) inputs.spare(path / name);
  for (const std::string& name : names) {
    if (ownership.owner(name) == Owner::user) ownership.require_may_stay(name);
  }
}

void OutputFolder::replace(FunctionRef<void(const fs::path&)> fill, Progress& progress) const {
  const FolderChange change(path);
  FileSet removed;
  std::vector<std::string> notes;
  const auto note_stays = [&](const std::string& name) {
    notes.push_back(format("'{}' is your own or was edited, and so stays", (path / name).string()));
  };
  change.draft([&](const fs::path& drafts) {
    fill(drafts);
    const FileSet names = files_below(drafts);
    const Ownership ownership(*this, names);
    FileSet unknown;
    std::string lines;
    for (const std::string& name : names) {
      inputs.spare(path / name);
      const std::string checksum = checksum_of(drafts / name);
      const Owner owner = ownership.owner(name);
      if (owner == Owner::user) {
        if (checksum != checksum_of(path / name)) {
          ownership.require_may_stay(name);
          note_stays(name);
        }
        fs::remove(drafts / name);
        continue;
      }
      if (owner == Owner::unknown && checksum != checksum_of(path / name)) unknown.insert(name);
      set_extended_attribute(drafts / name, attribute, checksum);
      if (name.find('\n') == name.npos) lines += format("{} {}\n", checksum, name);
    }
    for (const std::string& name : ownership.outdated(names)) {
      const Owner owner = ownership.owner(name);
      if (owner == Owner::nobody || inputs.holds(path / name)) continue;
      if (owner == Owner::unknown) unknown.insert(name);
      owner == Owner::user ? note_stays(name) : void(removed.insert(name));
    }
    if (!record.empty()) write_file(drafts / record, lines);
    if (unknown.empty()) return;
    notes.push_back(
        format("some files of the earlier {} have no checksum to show edits, so they are kept "
               "in '{}'; delete that if it holds none of yours",
               noun, set_aside(unknown, path, drafts).string()));
  });
  change.commit(removed);
  for (const std::string& note : notes) progress.note(note);
}

}  // namespace skerry
