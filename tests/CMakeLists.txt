# add_tests(NAME SOURCE...) makes a program of GoogleTest's tests.
function(add_tests name)
  compile_units(units ${ARGN})
  add_executable(${name} ${units})
  target_include_directories(${name} PRIVATE .)
  target_link_libraries(${name} PRIVATE skerry skerry_headers GTest::gmock GTest::gtest_main ZLIB::ZLIB)
  # Tests take far longer to optimise than to run.
  target_compile_options(${name} PRIVATE -O0)
  if(SKERRY_SANITIZE)
    target_compile_definitions(${name} PRIVATE SKERRY_SANITIZED)
  endif()
endfunction()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp)
file(GLOB_RECURSE gpu_sources CONFIGURE_DEPENDS backends/gpu/*.cpp)
list(REMOVE_ITEM sources ${gpu_sources})
if(CMAKE_CROSSCOMPILING)
  # Emulation is slow, and the rest is the same code on every CPU.
  list(FILTER sources INCLUDE REGEX "(kernel|thread_pool)[^/]*$")
else()
  # These are a program of their own, which `./dev bench gpu` takes to a real GPU.
  add_tests(skerry_gpu_tests ${gpu_sources})
  include(backends/gpu/Lavapipe.cmake)
endif()
add_tests(skerry_tests ${sources})
add_test(NAME skerry_tests COMMAND skerry_tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
if(CMAKE_CROSSCOMPILING)
  # The emulated Cortex-A76 lacks i8mm.
  add_test(NAME skerry_tests_i8mm COMMAND qemu-aarch64 -cpu max $<TARGET_FILE:skerry_tests>
                                          --gtest_filter=*Integers*i8mm)
  set_tests_properties(skerry_tests_i8mm PROPERTIES FAIL_REGULAR_EXPRESSION "Running 0 tests")
endif()

add_subdirectory(fuzz)
