# Only the files of this folder may use wide instructions. The CPU is asked at run time which to call.
set(isa ${CMAKE_CURRENT_LIST_DIR})
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  set(foreign_isas ${isa}/neon.cpp)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  set(foreign_isas ${isa}/avx2.cpp ${isa}/avx512.cpp)
else()
  set(foreign_isas ${isa}/avx2.cpp ${isa}/avx512.cpp ${isa}/neon.cpp)
endif()

# A kernel neither throws nor calls what does, so it needs no unwind tables, which would take 37 kB.
# With -g, a debugger still gets its own.
set(options -O2 -fno-exceptions -fno-asynchronous-unwind-tables)
if(SKERRY_SANITIZE MATCHES fuzzer)
  # Tracing every comparison of an inner loop would take most of a fuzzer's time.
  set(options -fno-sanitize=fuzzer-no-link)
elseif(SKERRY_SANITIZE)
  set(options -O1)
endif()
set_source_files_properties(${isa}/scalar.cpp PROPERTIES COMPILE_OPTIONS "${options};${compact}")
set_source_files_properties(${isa}/avx2.cpp PROPERTIES COMPILE_OPTIONS "${options};-mavx2;-mfma;-mf16c")
set_source_files_properties(${isa}/avx512.cpp PROPERTIES COMPILE_OPTIONS
                            "${options};-mavx512f;-mavx512dq;-mavx512bw;-mavx512vl;-mfma")
if(foreign_isas STREQUAL ${isa}/neon.cpp)
  # Never built: it only gives clang-tidy a command for the file.
  add_library(skerry_neon_lint OBJECT EXCLUDE_FROM_ALL ${isa}/neon.cpp)
  target_link_libraries(skerry_neon_lint PRIVATE skerry_headers)
  target_compile_options(skerry_neon_lint PRIVATE --target=aarch64-linux-gnu)
elseif(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # The core reorders by itself. GCC's early scheduling would only hoist loads and use up registers.
  set_source_files_properties(${isa}/neon.cpp PROPERTIES COMPILE_OPTIONS
                              "${options};-mtune=cortex-a76;-fno-schedule-insns")
endif()
