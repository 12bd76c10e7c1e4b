if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  set(foreign_isas "neon")
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  set(foreign_isas "avx.*")
else()
  set(foreign_isas "avx.*|neon")
endif()

# One target a folder. A folder may include only from those listed before it.
function(skerry_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.c ${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/kernels/isa/(${foreign_isas})\\.cpp$")
  if(NOT sources)
    return()
  endif()
  add_library(skerry_${name} OBJECT ${sources})
  target_link_libraries(skerry_${name} PUBLIC skerry_headers PRIVATE ${ARGN})
  target_link_libraries(skerry PRIVATE skerry_${name})
endfunction()

add_library(skerry_headers INTERFACE)
target_include_directories(skerry_headers INTERFACE . ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(skerry_headers INTERFACE fmt::fmt Threads::Threads)

if(SKERRY_STATIC)
  add_library(skerry STATIC)
else()
  add_library(skerry SHARED)
endif()
add_library(skerry::skerry ALIAS skerry)
target_include_directories(skerry PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(skerry PUBLIC cxx_std_20)
target_link_options(skerry PRIVATE -Wl,-Bsymbolic-functions)

# The kernels for microcontrollers are C that is also C++. The library runs them, and holds their text.
file(GLOB micro_sources CONFIGURE_DEPENDS micro/*.c)
set_source_files_properties(${micro_sources} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS -O3)
include(${PROJECT_SOURCE_DIR}/cmake/EmbedText.cmake)
embed_text(micro/*.[ch] micro_sources.inc targets/cortex_m/runtime_text.cpp)

skerry_layer(base)
skerry_layer(micro)
skerry_layer(kernels)
skerry_layer(graph)
skerry_layer(formats ZLIB::ZLIB ${MINIZIP_LIBRARY} ${UTF8PROC_LIBRARY})
skerry_layer(data JPEG::JPEG PNG::PNG ${CSV_LIBRARY} nlohmann_json::nlohmann_json)
skerry_layer(ops ${PCRE2_LIBRARY})
skerry_layer(passes)
skerry_layer(runtime)
skerry_layer(train)
skerry_layer(quantize)
skerry_layer(targets nlohmann_json::nlohmann_json ZLIB::ZLIB)
skerry_layer(devices nlohmann_json::nlohmann_json)
skerry_layer(report nlohmann_json::nlohmann_json)
skerry_layer(api)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_library(skerry_shell OBJECT ${cli_sources})
target_link_libraries(skerry_shell PRIVATE skerry_headers CLI11::CLI11)
add_executable(skerry_cli)
target_link_libraries(skerry_cli PRIVATE skerry_shell skerry)
set_target_properties(skerry_cli PROPERTIES OUTPUT_NAME skerry
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(SKERRY_BOARD_PROGRAM)
  include(${PROJECT_SOURCE_DIR}/cmake/BoardProgram.cmake)
endif()

# Each file of ops/families is one table of operators, which the registry finds by its name.
file(GLOB families CONFIGURE_DEPENDS ops/families/*.cpp)
list(TRANSFORM families REPLACE ".*/(.*)\\.cpp$" "SKERRY_FAMILY(\\1)\n")
list(JOIN families "" families)
file(CONFIGURE OUTPUT generated/operator_families.inc CONTENT "${families}")
set_source_files_properties(ops/registry.cpp PROPERTIES
                            INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}/generated)

# Only these files may use wide instructions. The CPU is asked at run time which of them to call.
set(isa_files kernels/isa/scalar.cpp kernels/isa/avx2.cpp kernels/isa/avx512.cpp)
if(NOT SKERRY_SANITIZE)
  set_source_files_properties(${isa_files} PROPERTIES COMPILE_OPTIONS -O2)
elseif(SKERRY_SANITIZE MATCHES fuzzer)
  # Tracing every comparison of an inner loop would take most of a fuzzer's time.
  set_source_files_properties(${isa_files} PROPERTIES COMPILE_OPTIONS -fno-sanitize=fuzzer-no-link)
endif()
set_source_files_properties(kernels/isa/avx2.cpp PROPERTIES COMPILE_FLAGS "-mavx2 -mfma")
set_source_files_properties(kernels/isa/avx512.cpp PROPERTIES
                            COMPILE_FLAGS "-mavx512f -mavx512dq -mavx512bw -mavx512vl -mfma")
if(foreign_isas STREQUAL "neon")
  # Never built: it only gives clang-tidy a command for the file.
  add_library(skerry_neon_lint OBJECT EXCLUDE_FROM_ALL kernels/isa/neon.cpp)
  target_link_libraries(skerry_neon_lint PRIVATE skerry_headers)
  target_compile_options(skerry_neon_lint PRIVATE --target=aarch64-linux-gnu)
elseif(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # The core reorders by itself. GCC's early scheduling would only hoist loads and use up registers.
  set_source_files_properties(kernels/isa/neon.cpp PROPERTIES
                              COMPILE_FLAGS "-mtune=cortex-a76 -fno-schedule-insns")
endif()

# Plain loops that are left to the compiler to vectorise.
set_source_files_properties(base/convert.cpp ops/families/linear_quantization.cpp
                            ops/families/logic.cpp quantize/grid.cpp quantize/moments.cpp
                            quantize/ranges.cpp quantize/weights.cpp PROPERTIES
                            COMPILE_OPTIONS "-O3;-fno-trapping-math")

# stb_image leaves the colours that a BMP's palette lacks unset. This makes them black.
set_source_files_properties(data/bmp.cpp PROPERTIES
                            COMPILE_OPTIONS "-O3;-ftrivial-auto-var-init=zero")

set_source_files_properties(api/session.cpp PROPERTIES
                            COMPILE_DEFINITIONS SKERRY_VERSION="${PROJECT_VERSION}")

if(SKERRY_QUICK_BUILD)
  include(${PROJECT_SOURCE_DIR}/cmake/QuickBuild.cmake)
endif()
