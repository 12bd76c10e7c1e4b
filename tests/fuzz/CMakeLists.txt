# Every build knows how to compile these, for clang-tidy. Only one with coverage can link them.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(skerry_fuzz EXCLUDE_FROM_ALL ${sources})
target_link_libraries(skerry_fuzz PRIVATE skerry skerry_headers)
target_link_options(skerry_fuzz PRIVATE -fsanitize=fuzzer)
if(SKERRY_SANITIZE MATCHES fuzzer)
  # The mutator is not under test: its coverage would mislead the search.
  set_source_files_properties(mutate.cpp PROPERTIES COMPILE_OPTIONS
                              "-fno-sanitize=address,undefined,fuzzer-no-link")
endif()
set_target_properties(skerry_fuzz PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
