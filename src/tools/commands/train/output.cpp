#include "tools/commands/train/output.h"

#include "core/platform/files/folder_change.h"
#include "core/platform/files/paths.h"
#include "tools/commands/common/options.h"

namespace skerry {

TrainingOutput::TrainingOutput(const TrainOptions& options)
    : options_(options),
      inputs_(files_read(options)),
      // A board has only copies, and its client looks after the real files.
      earlier_(options.overwrite || options.relocate != nullptr ? Earlier::expendable
                                                                : Earlier::unverified) {
  check();
}

void TrainingOutput::take() {
  check_output(options_.output / "model.onnx", inputs_);
  lock_ = File();
  lock_ = File::open_to_read(options_.output / ".");
  require(lock_.try_lock(),
          "another run is training into '{}'; wait for it, or give another folder",
          options_.output.string());
  check();
}

bool TrainingOutput::has(const char* name) const { return is_there(options_.output / name); }

void TrainingOutput::replace(FunctionRef<void(const std::filesystem::path&)> fill,
                             Progress& progress) {
  FileSet names;
  folder().replace(
      [&](const std::filesystem::path& drafts) {
        fill(drafts);
        names = files_below(drafts);
      },
      progress);
  written_ = std::move(names);
}

void TrainingOutput::check() const {
  const std::filesystem::path& path = options_.output;
  require(!path.empty(), "training needs a folder for its results");
  require(!options_.resume || !options_.overwrite, "give --resume or --overwrite, but not both");
  require(options_.resume || options_.overwrite || !has("checkpoint"),
          "'{}' holds a run already; give --resume to go on with it, --overwrite to replace it, "
          "or another folder",
          path.string());
  for (const char* name : {"model.onnx", "report.json"}) {
    require(options_.overwrite || resumes() || !has(name),
            "'{}' would be lost{}; give --overwrite, or another folder", (path / name).string(),
            options_.resume ? ", and there is no checkpoint to resume" : "");
  }
  folder().check({"checkpoint", "model.onnx", "report.json"});
}

OutputFolder TrainingOutput::folder() const {
  const Earlier earlier = written_.empty() ? earlier_ : Earlier::unverified;
  OutputFolder folder = training_folder(options_.output, inputs_, earlier);
  folder.earlier = [this, find = folder.earlier](const FileSet& names) {
    EarlierFiles files = find(names);
    for (auto& [name, known] : files) {
      if (known == Earlier::unverified && written_.contains(name)) known = Earlier::ours;
    }
    return files;
  };
  return folder;
}

}  // namespace skerry
