#pragma once

#include <string>

#include "backends/gpu/vulkan/module/shaderc_functions.h"

namespace skerry::gpu::vulkan {

/// The machine's compiler from GLSL to SPIR-V. Several threads may use it at once.
class Shaderc {
 public:
  /// Throws, with the way out, if the machine has none.
  static const Shaderc& get();

  /// `source` has no `#version` line. Throws with the compiler's messages.
  std::string compile(const std::string& source) const;

  /// Whether it knows that extension of GLSL.
  bool knows(std::string_view extension) const;

  std::string fingerprint;

 private:
  Shaderc();

  shaderc_compiler_t compiler_;
  shaderc_compile_options_t options_;
  ShadercFunctions api_;
};

}  // namespace skerry::gpu::vulkan
