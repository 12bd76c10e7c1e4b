# libskerry_shaderc.so, the compiler for Vulkan's kernels on a machine that has none of its own. It
# lies beside libskerry.so, which loads it only for Vulkan. It is linked from the distribution's
# archives, because Debian 12's libshaderc.so.1 has undefined symbols, and so does not load.
find_library(SHADERC_ARCHIVE libshaderc_combined.a)
if(SKERRY_STATIC OR NOT SHADERC_ARCHIVE)
  return()
endif()

# Which of these exist, and which the combined archive already holds, differs by distribution.
set(shaderc_archives ${SHADERC_ARCHIVE})
foreach(name IN ITEMS glslang MachineIndependent GenericCodeGen OSDependent OGLCompiler SPIRV
                      SPIRV-Tools-opt SPIRV-Tools)
  find_library(ARCHIVE_${name} lib${name}.a)
  if(ARCHIVE_${name})
    list(APPEND shaderc_archives ${ARCHIVE_${name}})
  endif()
endforeach()
list(JOIN shaderc_archives "," shaderc_archives)

set(shaderc_exports ${CMAKE_CURRENT_BINARY_DIR}/generated/shaderc.map)
file(CONFIGURE OUTPUT ${shaderc_exports} CONTENT "{ global: skerry_*; local: *; };\n")
add_library(skerry_shaderc MODULE backends/gpu/vulkan/module/entry.cpp)
target_include_directories(skerry_shaderc PRIVATE .)
target_link_libraries(skerry_shaderc PRIVATE "$<LINK_GROUP:RESCAN,${shaderc_archives}>")
target_link_options(skerry_shaderc PRIVATE -s LINKER:--version-script=${shaderc_exports},--gc-sections)
add_dependencies(skerry skerry_shaderc)
