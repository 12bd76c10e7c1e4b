#pragma once

#include <map>
#include <optional>

#include "core/base/shape.h"
#include "core/platform/files/blob.h"

namespace skerry::onnx {

/// The bytes of a tensor, and an owner that keeps them mapped. Their pages are released with the
/// last owner.
struct StoredBytes {
  std::string_view bytes;
  std::shared_ptr<const void> owner;
};

/// The files that a model's tensors lie in.
class Storage {
 public:
  /// For a model in memory, which can have no external data.
  Storage() = default;
  Storage(std::filesystem::path model, Blob file);

  /// `bytes` are part of the model itself.
  StoredBytes internal(std::string_view bytes) const;

  /// Throws if `location` leads out of the model's folder.
  StoredBytes external(std::string_view location, Index offset, Index length);

  /// Those that `external` has opened: each as the model names it, and where it really lies.
  std::vector<std::filesystem::path> external_files() const;

 private:
  std::filesystem::path locate(std::string_view location) const;

  std::optional<std::filesystem::path> model_;
  Blob file_;
  std::map<std::string, Blob, std::less<>> external_;
};

}  // namespace skerry::onnx
