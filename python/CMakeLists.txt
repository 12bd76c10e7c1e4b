find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
if(Python_FOUND)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                  OUTPUT_VARIABLE nanobind_DIR OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
if(NOT Python_FOUND OR NOT nanobind_DIR)
  set(needs "Python 3.11 or newer with its headers (apt install python3-dev) and nanobind (pip \
install nanobind). -DPython_EXECUTABLE=PATH chooses the Python.")
  if(SKERRY_PYTHON STREQUAL "AUTO")
    message(STATUS "Leaving out the Python module, which needs ${needs}")
    return()
  endif()
  message(FATAL_ERROR "The Python module needs ${needs}")
endif()
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
nanobind_add_module(_core NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(_core PRIVATE skerry skerry_headers)

# The build folder holds a package that can be imported. Its Python files are links to the sources.
set(package ${CMAKE_CURRENT_BINARY_DIR}/skerry)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/skerry skerry/*)
list(REMOVE_ITEM entries __pycache__)
foreach(entry IN LISTS entries)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/skerry/${entry} ${package}/${entry} SYMBOLIC)
endforeach()
