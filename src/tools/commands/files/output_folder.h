#pragma once

// The rules for all that commands write. docs/reference/files.md states them for users.

#include <map>

#include "core/base/function_ref.h"
#include "core/base/progress.h"
#include "tools/commands/files/input_files.h"

namespace skerry {

/// Checks an output file that the user named. Throws if the command reads that file, or if it
/// cannot be written. Call it before the work, so that a bad path wastes no time.
void check_output(const std::filesystem::path& output, const InputFiles& inputs);

/// Whether there is such a file, and it holds `text`.
bool file_mentions(const std::filesystem::path& file, std::string_view text);

/// Paths within a folder.
using FileSet = std::set<std::string>;

/// How sure we are, without a checksum, that a file belongs to an earlier result.
enum class Earlier {
  ours,        ///< Skerry wrote it. It is replaced, unless a checksum shows an edit
  unverified,  ///< Only its name says so. Without a checksum, it is set aside first
  expendable,  ///< The user has asked to replace it, whatever it holds
};
using EarlierFiles = std::map<std::string, Earlier>;

/// A folder of results. It is replaced atomically, and never overwrites the command's inputs or a
/// file that the user made or edited.
///
/// A checksum shows whether a file was edited. Each file carries its own as an extended attribute,
/// where the file system has those. Git and zip drop such attributes, so folders that are often
/// copied also keep their checksums in a hidden file, the record.
struct OutputFolder {
  std::filesystem::path path;
  InputFiles inputs;
  std::string noun;    ///< For the result, in messages, such as "compilation"
  std::string record;  ///< The record's file name, or empty for none

  /// Recognizes the files of an earlier result, given the names of the new result's files. Those
  /// that the new result lacks are removed, as are those that only the record lists.
  std::function<EarlierFiles(const FileSet& names)> earlier;

  /// Whether the user's own version of a file may stay in place of the new one.
  std::function<bool(const std::string& name)> may_stay;

  /// Throws if files of these names could not be written. It changes nothing, so call it before the
  /// work.
  void check(const FileSet& names) const;

  /// `fill` writes the whole new result into the folder that it is given. If it throws, or a file
  /// is in the way, nothing changes. Other writers wait meanwhile.
  void replace(FunctionRef<void(const std::filesystem::path& drafts)> fill,
               Progress& progress) const;
};

}  // namespace skerry
