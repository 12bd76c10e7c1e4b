#include "tools/commands/train/artifacts/files.h"

#include <algorithm>
#include <fstream>
#include <functional>

#include "core/base/mapped.h"
#include "core/base/text.h"
#include "core/platform/files/atomic_file.h"
#include "core/platform/files/paths.h"
#include "tools/commands/files/model_files.h"
#include "tools/data/arrays/compression.h"

namespace skerry {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view training_name = "training_model.onnx";

/// macOS puts a twin that starts with "._" beside each file.
bool is_training_graph(const std::string& name) {
  return name.ends_with(training_name) && !fs::path(name).filename().string().starts_with("._");
}

bool is_zip_file(const fs::path& path) {
  if (!is_regular_file(status_of(path))) return false;  // Reading would use up a pipe.
  std::string start(4, '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return is_zip(std::as_bytes(std::span(start)));
}

/// The name of the only training graph, up to `training_name`.
std::string stem_among(Strings names, const fs::path& place) {
  std::erase_if(names, std::not_fn(is_training_graph));
  std::ranges::sort(names);
  require(!names.empty(),
          "'{}' has no {}; give an ONNX model, or the folder or zip of ONNX Runtime's training "
          "artifacts",
          place.string(), training_name);
  require(names.size() == 1, "'{}' has several sets of artifacts: {}; give the path of one{}",
          place.string(), join(names), is_zip_file(place) ? ", once it is unpacked" : "");
  return names[0].substr(0, names[0].size() - training_name.size());
}

Model owned(Model model) {
  for (Value& value : model.graph.values) value.owned_data();
  return model;
}

/// `stem_among` for a folder, or for the path of a training graph.
std::string stem_at(const fs::path& path) {
  Strings names;
  std::error_code error;
  if (!fs::is_directory(path, error)) names = {path.string()};
  for (fs::recursive_directory_iterator at(path, fs::directory_options::skip_permission_denied,
                                           error);
       !error && at != fs::recursive_directory_iterator(); at.increment(error)) {
    names.push_back(at->path().string());
  }
  if (std::ranges::none_of(names, is_training_graph)) reject_trained_folder(path);
  return stem_among(names, path);
}

ArtifactFiles open_folder(const fs::path& path) {
  const std::string stem = stem_at(path);
  std::error_code error;
  const auto graph = [&](std::string_view name) {
    return owned(load_onnx(fs::path(stem + std::string(name))));
  };
  ArtifactFiles files = {graph(training_name), graph("eval_model.onnx")};
  if (fs::exists(stem + "optimizer_model.onnx", error))
    files.optimizer = graph("optimizer_model.onnx");
  files.checkpoint = load_checkpoint(fs::path(stem + "checkpoint"));
  return files;
}

class Archive {
 public:
  explicit Archive(const fs::path& path) : path_(path) {
    try {
      members_ = list_zip(Blob::map(path));
    } catch (const Error& error) {
      fail("cannot read '{}': {}", path.string(), error.what());
    }
    for (ZipMember& member : members_) std::ranges::replace(member.name, '\\', '/');
    stem_ = stem_among(mapped(members_, &ZipMember::name), path);
  }

  ArtifactFiles read() const {
    ArtifactFiles files = {graph(training_name), graph("eval_model.onnx")};
    if (find("optimizer_model.onnx") != nullptr) files.optimizer = graph("optimizer_model.onnx");
    const auto is_old = [&](const ZipMember& m) {
      return m.name.starts_with(stem_ + "checkpoint/");
    };
    require(
        std::ranges::none_of(members_, is_old),
        "the checkpoint in '{}' is a folder, as ONNX Runtime wrote up to version 1.15; generate "
        "the artifacts again",
        path_.string());
    files.checkpoint = load_checkpoint(contents("checkpoint").bytes(), source("checkpoint"));
    return files;
  }

 private:
  /// Beside the training graph, or else the only one of that base name.
  const ZipMember* find(std::string_view name) const {
    const fs::path wanted = stem_ + std::string(name);
    std::vector<const ZipMember*> elsewhere;
    for (const ZipMember& member : members_) {
      if (member.name == wanted.native()) return &member;
      if (fs::path(member.name).filename() == wanted.filename()) elsewhere.push_back(&member);
    }
    return elsewhere.size() == 1 ? elsewhere[0] : nullptr;
  }

  std::string source(std::string_view name) const {
    return format("'{}{}' in '{}'", stem_, name, path_.string());
  }

  Blob contents(std::string_view name) const {
    const ZipMember* member = find(name);
    if (member == nullptr)
      fail("there is no {}; zip all the files that generate_artifacts wrote", source(name));
    try {
      return member->unpack();
    } catch (const Error& error) {
      fail("cannot read {}: {}", source(name), error.what());
    }
  }

  Model graph(std::string_view name) const {
    const Blob file = contents(name);
    try {
      Model model = owned(load_onnx(file.bytes()));
      model.source = source(name);
      return model;
    } catch (const Error& error) {
      fail("{}: {}", source(name), error.what());
    }
  }

  fs::path path_;
  std::vector<ZipMember> members_;
  std::string stem_;
};

}  // namespace

bool names_artifacts(const fs::path& path) {
  std::error_code ignored;
  return is_folder(path) || is_zip_file(path) ||
         (is_training_graph(path.native()) &&
          fs::exists(stem_among({path.native()}, path) + "checkpoint", ignored));
}

std::vector<fs::path> artifact_paths(const fs::path& path) {
  if (is_zip_file(path)) return {path};
  const std::string stem = stem_at(path);
  std::vector<fs::path> paths = {stem + "checkpoint", stem + "checkpoint.data"};
  for (const char* name : {"training_model.onnx", "eval_model.onnx", "optimizer_model.onnx"}) {
    if (!fs::exists(paths.emplace_back(stem + name))) continue;
    std::ranges::copy(external_files(stem + name), std::back_inserter(paths));
  }
  return paths;
}

ArtifactFiles open_artifacts(const fs::path& path) {
  return is_zip_file(path) ? Archive(path).read() : open_folder(path);
}

void write_artifacts(const fs::path& stem, const std::map<std::string, std::string>& files,
                     InputFiles inputs, Progress& progress) {
  const std::string prefix = stem.filename();
  const auto find = [&](const FileSet&) {
    EarlierFiles earlier;
    if (!is_there(stem.native() + std::string(training_name))) return earlier;
    for (const char* name : {"training_model.onnx", "eval_model.onnx", "optimizer_model.onnx",
                             "checkpoint", "nominal_checkpoint"})
      earlier[prefix + name] = Earlier::unverified;
    return earlier;
  };
  const OutputFolder folder = {.path = stem.parent_path(),
                               .inputs = std::move(inputs),
                               .noun = "set of artifacts",
                               .earlier = find};
  const auto fill = [&](const fs::path& drafts) {
    for (const auto& [name, contents] : files) write_file(drafts / (prefix + name), contents);
  };
  folder.replace(fill, progress);
}

}  // namespace skerry
