include(${PROJECT_SOURCE_DIR}/cmake/Components.cmake)
include(${PROJECT_SOURCE_DIR}/cmake/EmbedText.cmake)
include(${PROJECT_SOURCE_DIR}/cmake/Exports.cmake)
include(${PROJECT_SOURCE_DIR}/cmake/Tables.cmake)

add_library(skerry_headers INTERFACE)
target_include_directories(skerry_headers INTERFACE . ${PROJECT_SOURCE_DIR}/include
                           ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_link_libraries(skerry_headers INTERFACE fmt::fmt Threads::Threads)

# The fallback kernels, and what runs around all kernels, are fast enough without
# the larger of GCC's optimizations.
set(compact "")
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  list(APPEND compact -fno-reorder-blocks-and-partition -freorder-blocks-algorithm=simple
       -fno-align-labels --param=max-inline-insns-single=20)
endif()

# Files that need flags of their own. Each is compiled apart from its folder's other files.
include(backends/cpu/isa/Flags.cmake)
# Plain loops that are left to the compiler to vectorise. GCC would double their size to unroll the
# last few elements.
set(vectorised -O3 -fno-trapping-math)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  list(APPEND vectorised --param=vect-epilogues-nomask=0 --param=max-completely-peeled-insns=0)
endif()
set_source_files_properties(core/base/convert.cpp backends/cpu/bind/quantized/conversions.cpp
                            backends/cpu/quantized/integer_packing.cpp
                            backends/cpu/bind/math/logic.cpp quantize/model/range.cpp
                            quantize/calibrate/hessian.cpp quantize/calibrate/histogram.cpp
                            quantize/calibrate/weights.cpp tools/data/images/resize.cpp PROPERTIES
                            COMPILE_OPTIONS "${vectorised}")
# Most of the core is built for size, as below. These are the files that work in every run.
set_source_files_properties(core/base/shape.cpp core/graph/tensor.cpp core/ops/vision/suppression.cpp
                            core/platform/thread_pool.cpp core/runtime/executor.cpp
                            core/runtime/memory_plan.cpp core/runtime/planner.cpp PROPERTIES
                            COMPILE_OPTIONS "$<$<CONFIG:Release>:-O2;${compact}>")
# stb_image leaves the colours that a BMP's palette lacks unset. This makes them black.
set_source_files_properties(tools/data/images/bmp.cpp PROPERTIES
                            COMPILE_OPTIONS "-O3;-ftrivial-auto-var-init=zero")
# The kernels for microcontrollers are C that is also C++. The library runs them, and holds their text.
file(GLOB_RECURSE firmware_kernels CONFIGURE_DEPENDS targets/cortex_m/kernels/*.c)
set_source_files_properties(${firmware_kernels} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS -O3)
embed_text(targets/cortex_m/kernels/*.[ch] firmware_kernels.inc)

list_tables(core/ops "Table" operator_families.inc)
list_tables(backends/cpu/bind "Binders" cpu_binders.inc)
list_tables(backends/gpu/bind "Binders" gpu_binders.inc)
embed_text(backends/gpu/kernels/* gpu_kernels.inc)
file(CONFIGURE OUTPUT generated/version.inc CONTENT "\"${PROJECT_VERSION}\"\n")

if(SKERRY_STATIC)
  add_library(skerry STATIC)
else()
  add_library(skerry SHARED)
  version_symbols(skerry)
endif()
add_library(skerry::skerry ALIAS skerry)
target_include_directories(skerry PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(skerry PUBLIC cxx_std_20)
target_link_options(skerry PRIVATE -Wl,-Bsymbolic-functions)

# Only an engine with a device needs these folders of the core.
set(device_folders core/passes/placement core/runtime/device)
add_component(core FOLDERS core EXCLUDE core/platform/loader core/platform/old_glibc
              core/runtime/standalone ${device_folders})
add_component(device FOLDERS ${device_folders})
add_component(cpu FOLDERS backends/cpu)
add_component(gpu FOLDERS backends/gpu core/platform/loader EXCLUDE backends/gpu/vulkan/module
              LIBRARIES ${CMAKE_DL_LIBS})
add_component(train FOLDERS train)
add_component(quantize FOLDERS quantize)
add_component(targets FOLDERS targets LIBRARIES nlohmann_json::nlohmann_json ZLIB::ZLIB)
add_component(tools FOLDERS tools EXCLUDE tools/cli LIBRARIES nlohmann_json::nlohmann_json ZLIB::ZLIB
              CLI11::CLI11 JPEG::JPEG PNG::PNG ${CSV_LIBRARY} ${MINIZIP_LIBRARY} ${PCRE2_LIBRARY}
              ${UTF8PROC_LIBRARY})
target_link_libraries(skerry PRIVATE skerry_core_objects skerry_device_objects skerry_cpu_objects
                      skerry_gpu_objects skerry_train_objects skerry_quantize_objects
                      skerry_targets_objects skerry_tools_objects)
include(${PROJECT_SOURCE_DIR}/cmake/Shaderc.cmake)

# skerry::core runs models and nothing else. Where the core calls on the full library, it links
# core/runtime/standalone in place of tools/extensions.
add_component(standalone FOLDERS core/runtime/standalone)
add_sealed_library(skerry_core skerry_core_objects skerry_cpu_objects skerry_standalone_objects
                   static_fmt)
add_library(skerry::core ALIAS skerry_core)
set_target_properties(skerry_core PROPERTIES EXPORT_NAME core)
target_include_directories(skerry_core INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(skerry_core INTERFACE cxx_std_20)
target_link_libraries(skerry_core INTERFACE Threads::Threads)
target_link_options(skerry_core INTERFACE -Wl,--gc-sections)
foreach(name IN ITEMS core cpu)
  target_compile_options(skerry_${name}_objects PRIVATE -ffunction-sections -fdata-sections
                         $<$<CXX_COMPILER_ID:GNU>:-fno-align-functions -fno-align-jumps>)
endforeach()
if(SKBUILD OR SKERRY_STATIC)
  set_target_properties(skerry_core PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

add_component(cli FOLDERS tools/cli)
add_executable(skerry_cli)
target_link_libraries(skerry_cli PRIVATE skerry_cli_objects skerry)
set_target_properties(skerry_cli PROPERTIES OUTPUT_NAME skerry
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Code that runs once for each model or command is built to be small, or to compile quickly.
set(smallest $<IF:$<VERSION_LESS:$<CXX_COMPILER_VERSION>,12>,-Os,-Oz>)
optimize_folders("-O2;${compact}" backends/cpu)
optimize_folders(${smallest} core backends/cpu/lower backends/cpu/bind/layers
                 EXCEPT core/base/geometry core/base/math)
optimize_folders(-O1 backends/gpu tools/commands/common tools/commands/quantize tools/commands/run
                 targets/cortex_m/compiler/lower targets/nvdla/compiler targets/offload
                 tools/data/vlab train/artifacts train/model)
optimize_folders(-Og tools/cli tools/commands tools/devices tools/options tools/report targets/common
                 targets/cortex_m/compiler/emit targets/cortex_m/qemu
                 EXCEPT tools/commands/common tools/commands/eval tools/commands/quantize
                 tools/commands/run tools/commands/scoring)

if(SKERRY_BOARD_PROGRAM)
  include(${PROJECT_SOURCE_DIR}/cmake/BoardProgram.cmake)
endif()
