#include "core/onnx/storage.h"

#include "core/base/error.h"
#include "core/platform/files/lease.h"

namespace skerry::onnx {
namespace {

namespace fs = std::filesystem;

StoredBytes leased(const Blob& file, std::string_view bytes) {
  return {bytes, lease(file, std::as_bytes(std::span(bytes)))};
}

bool lies_in(const fs::path& folder, const fs::path& path) {
  const fs::path relative = path.lexically_relative(folder);
  return !relative.empty() && *relative.begin() != "..";
}

}  // namespace

Storage::Storage(fs::path model, Blob file) : model_(std::move(model)), file_(std::move(file)) {}

StoredBytes Storage::internal(std::string_view bytes) const {
  return model_ ? leased(file_, bytes) : StoredBytes{bytes};
}

fs::path Storage::locate(std::string_view location) const {
  require(model_.has_value(),
          "its weights are in the file '{}'; load the model by its path, not from memory",
          location);
  // A Hugging Face cache links both the model and its data to a folder of blobs. So the model has
  // two folders: the one that it was named in, and the one that it really lies in.
  std::error_code ignored;
  const fs::path named = fs::weakly_canonical(fs::absolute(*model_).parent_path(), ignored);
  const fs::path real = fs::weakly_canonical(fs::absolute(*model_), ignored).parent_path();
  const auto confine = [&](bool inside) {
    require(inside, "its external data '{}' lies outside the model's folder; copy it there",
            location);
  };
  const fs::path relative = fs::path(location).lexically_normal();
  confine(location.find('\0') == location.npos && relative.is_relative() &&
          lies_in(named, named / relative));
  for (const fs::path& folder : {named, real}) {
    fs::path target = fs::canonical(folder / relative, ignored);
    if (target.empty()) continue;
    confine(lies_in(named, target) || lies_in(real, target));
    require(fs::is_regular_file(target, ignored), "its external data '{}' is not a file", location);
    return target;
  }
  fail("its weights are in '{}', which is missing; keep that file beside the model",
       (named / relative).string());
}

std::vector<fs::path> Storage::external_files() const {
  std::vector<fs::path> files;
  for (const auto& [location, file] : external_) {
    files.push_back(model_.value_or("").parent_path() / location);
    files.push_back(locate(location));
  }
  return files;
}

StoredBytes Storage::external(std::string_view location, Index offset, Index length) {
  auto found = external_.find(location);
  if (found == external_.end()) {
    found = external_.emplace(location, Blob::map(locate(location))).first;
  }
  const std::string_view all = as_text(found->second.bytes());
  require(!all.starts_with("version https://git-lfs"),
          "its external data '{}' is a Git LFS pointer; run 'git lfs pull'", location);
  require(offset <= std::ssize(all) && length <= std::ssize(all) - offset,
          "its external data '{}' is cut off: it has {} bytes, but {} are needed at offset {}; "
          "copy or download it again",
          location, all.size(), length, offset);
  return leased(found->second, all.substr(offset, length));
}

}  // namespace skerry::onnx
