#pragma once

// The rules for all that commands write. docs/reference/files.md states them for users.

#include <map>

#include "core/base/function_ref.h"
#include "core/base/progress.h"
#include "tools/commands/files/input_files.h"

namespace skerry {

/// For a file that the user names, which is replaced unless the command reads it. Throws if it is
/// read or cannot be written. Ask before the work, so that a bad path wastes none.
void check_output(const std::filesystem::path& output, const InputFiles& inputs);

/// Whether there is such a file, and it holds `text`.
bool file_mentions(const std::filesystem::path& file, std::string_view text);

/// Paths within a folder.
using FileSet = std::set<std::string>;

/// What is known of a file that an earlier result left, apart from any checksum.
enum class Earlier {
  ours,        ///< Skerry wrote it. It is replaced, unless a checksum shows an edit
  unverified,  ///< Only its name says so. Without a checksum, it is set aside first
  expendable,  ///< The user has asked to replace it, whatever it holds
};
using EarlierFiles = std::map<std::string, Earlier>;

/// A folder of results. It changes as a whole, spares the command's inputs, and loses no file that
/// a user made or edited.
///
/// An edit shows in a checksum, which each file carries as an extended attribute where the file
/// system allows. Those do not survive git or zip, so a folder that tends to travel also has a
/// record of them.
struct OutputFolder {
  std::filesystem::path path;
  InputFiles inputs;
  std::string noun;    ///< For the result, in messages, such as "compilation"
  std::string record;  ///< The name of that hidden file, or empty for none

  /// Finds the earlier result's files by their names and contents, given the names of the new
  /// one's. Those that the new one lacks are removed, as are those in the record.
  std::function<EarlierFiles(const FileSet& names)> earlier;

  /// Whether the new result is sound with the user's own version of that file, which then stays.
  std::function<bool(const std::string& name)> may_stay;

  /// Throws if files of these names could not be written. It changes nothing, so ask before the
  /// work.
  void check(const FileSet& names) const;

  /// `fill` writes the whole new result into the folder that it is given. If it throws, or a file
  /// is in the way, nothing changes. Other writers wait meanwhile.
  void replace(FunctionRef<void(const std::filesystem::path& drafts)> fill,
               Progress& progress) const;
};

}  // namespace skerry
