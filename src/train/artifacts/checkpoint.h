#pragma once

#include <map>
#include <optional>
#include <variant>

#include "core/onnx/onnx.h"
#include "core/platform/files/blob.h"

namespace skerry {

/// The state of a training run, in ONNX Runtime's format.
struct Checkpoint {
  struct Optimizer {
    std::int64_t step = 0;  ///< Finished updates
    float rate = 0;         ///< The initial one

    /// By the name of the parameter: the first moment, then the second if there is one.
    std::map<std::string, std::vector<Tensor>> moments;
  };

  using Property = std::variant<std::int64_t, float, std::string>;

  /// No name occurs twice among these two.
  std::vector<NamedTensor> trainable;
  std::vector<NamedTensor> frozen;

  std::optional<Optimizer> optimizer;
  std::map<std::string, Property> properties;

  /// The parameters have names and types, but no elements.
  bool nominal = false;

  /// Null if there is no such parameter.
  const Tensor* find(std::string_view name) const;
};

/// The tensors own their elements.
Checkpoint load_checkpoint(const std::filesystem::path& path);

/// `source` is for messages, such as "'checkpoint' in 'a.zip'". `side_file` holds the
/// external data, if the bytes are a file's.
Checkpoint load_checkpoint(ByteSpan bytes, std::string_view source = "the checkpoint",
                           const std::filesystem::path& side_file = {});

/// The file appears whole or not at all. Throws past 2 GB.
void save_checkpoint(const Checkpoint& checkpoint, const std::filesystem::path& path);

/// What `save_checkpoint` writes.
std::string checkpoint_bytes(const Checkpoint& checkpoint);

}  // namespace skerry
