// Skerry's own part of libskerry_shaderc.so, which cmake/Shaderc.cmake links.

#include "backends/gpu/vulkan/module/shaderc_functions.h"

namespace skerry::gpu::vulkan {

void skerry_shaderc_functions(ShadercFunctions& functions) {
#define SKERRY_GIVE(name) functions.name = shaderc_##name;
  SKERRY_SHADERC_FUNCTIONS(SKERRY_GIVE)
#undef SKERRY_GIVE
}

}  // namespace skerry::gpu::vulkan
