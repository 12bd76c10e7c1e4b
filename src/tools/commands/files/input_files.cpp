#include "core/base/error.h"
#include "tools/commands/files/output_folder.h"
#include "tools/data/files/listing.h"

namespace skerry {
namespace {

namespace fs = std::filesystem;

std::vector<SampleSource> files_at(const fs::path& path) {
  try {
    std::vector<std::string> notes;
    return list_sources({path}, notes);
  } catch (const Error&) {
    return {};  // There is nothing to read, and the command says so if it needs something.
  }
}

}  // namespace

bool InputFiles::holds(const fs::path& file) const {
  const std::optional<FileIdentity> wanted = identity_of(file);
  if (!wanted) return false;
  if (!*files_) {
    std::set<FileIdentity> files;
    for (const fs::path& path : paths()) {
      for (const SampleSource& source : files_at(path)) {
        if (const auto identity = identity_of(source.path)) files.insert(*identity);
      }
    }
    *files_ = std::move(files);
  }
  return (*files_)->contains(*wanted);
}

void InputFiles::spare(const fs::path& output) const {
  if (!holds(output)) return;
  fail("'{}' is {}, and would be lost; give the output another name", output.string(),
       identity_of(output) == identity_of(model_) ? "the model itself" : "among the files to read");
}

}  // namespace skerry
