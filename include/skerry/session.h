#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "skerry/api.h"
#include "skerry/error.h"
#include "skerry/model_info.h"
#include "skerry/tensor.h"

namespace skerry {

struct SessionOptions {
  int threads = 0;  ///< 0: one for each physical core that this process may use

  /// "cpu"; "gpu" for the best real GPU; "auto" for that, or else the CPU; or "vulkan" or "cuda"
  /// for one driver. skerry::core has only the CPU.
  std::string backend = "cpu";

  /// "fp32"; "bf16" on the CPU; or "fp16" or "tf32", which let a GPU use its matrix units.
  std::string precision = "fp32";

  /// Lets a decoder's cache grow in place on the CPU, once it is fed back. The outputs that
  /// continue it then share their memory, and are not dense: see `Tensor::capacity`.
  bool grow_caches = false;
};

/// A loaded model. Several threads may call `run` at once. Failures throw `Error`.
class SKERRY_API Session {
 public:
  /// Loads an ONNX file, which is not needed once the constructor returns. With the full library,
  /// `model` may also be a folder that `skerry compile` wrote.
  explicit Session(const std::filesystem::path& model, const SessionOptions& options = {});

  /// Loads the bytes of an ONNX file, which are not needed once the constructor returns.
  explicit Session(std::span<const std::byte> model, const SessionOptions& options = {});

  const ModelInfo& info() const;

  /// The one that it got: "cpu", "vulkan" or "cuda".
  std::string_view backend() const;

  /// The one that it got, which is "fp32" if the back end has no units for the one in the options.
  std::string_view precision() const;

  /// Takes the inputs, and gives the outputs, in the order of `info()`.
  std::vector<Tensor> run(std::span<const Tensor> inputs) const;

  /// Takes the inputs by name, and gives the named outputs: all of them if none is named. An
  /// input that has an initializer is not in `info()`, but may be fed here.
  std::vector<Tensor> run(const std::map<std::string, Tensor>& inputs,
                          const std::vector<std::string>& outputs = {}) const;

 private:
  struct Loaded;
  std::shared_ptr<const Loaded> loaded_;
};

/// Such as "0.1.0".
SKERRY_API std::string_view version();

}  // namespace skerry
