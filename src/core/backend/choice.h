#pragma once

// From the back end and the precision that a user names to those that a model gets. The commands,
// `Session` and Python all go through here.

#include <array>
#include <filesystem>

#include "core/backend/devices.h"

namespace skerry {

inline constexpr std::array<std::string_view, 5> backend_names = {"cpu", "gpu", "vulkan", "cuda",
                                                                  "auto"};

/// In the order of `Precision`.
inline constexpr std::array<std::string_view, 4> precision_names = {"fp32", "bf16", "fp16", "tf32"};

inline std::string_view name_of(Precision precision) {
  return precision_names.at(static_cast<std::size_t>(precision));
}

struct BackendChoice {
  std::string name = "cpu";  ///< One of `backend_names`
  Precision precision = Precision::f32;

  /// Whether it is an error to find no GPU.
  bool needs_gpu() const { return name != "cpu" && name != "auto"; }

  /// Throws if no machine could give that back end that precision.
  void check() const;
};

/// Throws for an unknown name.
BackendChoice parse_backend(std::string_view name, std::string_view precision);

struct ChosenBackend {
  BackendChoice asked;
  std::shared_ptr<const Backend> device;  ///< Null for the CPU
  BackendStatus status = {.name = "cpu"};
  Precision precision = Precision::f32;  ///< That it computes in

  /// For the user, if `precision` is not the one that was asked for.
  std::string warning;
};

/// Loads no driver for "cpu". `model` is the path of what is to run, if it may be a compiled
/// folder, which only the CPU emulates.
ChosenBackend open_backend(const BackendChoice& choice, const std::filesystem::path& model = {});

}  // namespace skerry
