cmake_minimum_required(VERSION 3.25)
project(skerry VERSION 0.1.0 LANGUAGES CXX)

option(SKERRY_TESTS "Build the C++ tests" OFF)
option(SKERRY_WERROR "Treat warnings as errors" OFF)
set(SKERRY_PYTHON OFF CACHE STRING "Build the Python module: ON, OFF, or AUTO if nanobind is found")
set(SKERRY_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)
add_subdirectory(src)
if(SKERRY_PYTHON)
  add_subdirectory(python)
endif()
include(cmake/Install.cmake)

if(SKERRY_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
endif()
