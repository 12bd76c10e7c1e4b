#pragma once

// The rules for all that commands write. docs/reference/files.md states them for users.

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "core/base/function_ref.h"
#include "core/base/progress.h"
#include "core/platform/files/paths.h"
#include "tools/options/data_path.h"
#include "tools/report/page.h"

namespace skerry {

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

// The output folders of the commands. Each knows how to tell an earlier result from a user's files.

/// For `run`. It leaves the files of other outputs alone, so that several models can share a
/// folder.
OutputFolder array_folder(std::filesystem::path path, InputFiles inputs);

/// For `train`. `earlier` applies to the model and the report that the folder holds already.
OutputFolder training_folder(std::filesystem::path path, InputFiles inputs, Earlier earlier);

/// For `compile`.
OutputFolder compiled_folder(std::filesystem::path path, InputFiles inputs);

/// The compiler's files in a folder that has no record of them: one that Skerry 0.1 wrote, or a
/// copy without its hidden files. Empty unless the folder has a plan.
EarlierFiles unrecorded_compilation(const std::filesystem::path& folder);

/// Throws unless the page's `graph_file` may be written.
void check_graph_file(const std::filesystem::path& page, const InputFiles& inputs);

/// Writes the page that `--report` names. The file is opened before `fill` does the command's work,
/// so that a bad path wastes no time. `output` is the command's own, and may be empty.
void write_page_file(const std::filesystem::path& path, const InputFiles& inputs,
                     const std::filesystem::path& output, FunctionRef<void(Page&)> fill,
                     Progress& progress);

}  // namespace skerry
