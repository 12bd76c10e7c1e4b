file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp)
if(CMAKE_CROSSCOMPILING)
  # Emulation is slow, and the rest is the same code on every CPU.
  list(FILTER sources INCLUDE REGEX "(kernel|thread_pool)[^/]*$")
endif()
compile_units(units ${sources})
add_executable(skerry_tests ${units})
target_include_directories(skerry_tests PRIVATE .)
target_link_libraries(skerry_tests PRIVATE skerry skerry_headers GTest::gmock GTest::gtest_main
                      ZLIB::ZLIB)
# Tests take far longer to optimise than to run.
target_compile_options(skerry_tests PRIVATE -O0)
if(SKERRY_SANITIZE)
  target_compile_definitions(skerry_tests PRIVATE SKERRY_SANITIZED)
endif()
add_test(NAME skerry_tests COMMAND skerry_tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})

add_subdirectory(fuzz)
