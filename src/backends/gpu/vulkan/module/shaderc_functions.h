#pragma once

#include <shaderc/shaderc.h>

namespace skerry::gpu::vulkan {

#define SKERRY_SHADERC_FUNCTIONS(X) \
  X(compile_into_spv)               \
  X(compile_options_initialize)     \
  X(compile_options_set_target_env) \
  X(compiler_initialize)            \
  X(result_get_bytes)               \
  X(result_get_compilation_status)  \
  X(result_get_error_message)       \
  X(result_get_length)              \
  X(result_release)

struct ShadercFunctions {
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a name
#define SKERRY_DECLARE(name) decltype(&shaderc_##name) name = nullptr;
  SKERRY_SHADERC_FUNCTIONS(SKERRY_DECLARE)
#undef SKERRY_DECLARE
};

/// All that libskerry_shaderc.so exports. The archive that it is made from hides shaderc's names.
extern "C" void skerry_shaderc_functions(ShadercFunctions& functions);

}  // namespace skerry::gpu::vulkan
