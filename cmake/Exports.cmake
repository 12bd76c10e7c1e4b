# What the libraries export: the classes and functions that include/skerry marks with SKERRY_API.
#
# The program, the Python module and the tests use libskerry.so's internals, and both libraries are
# made from the same objects. So the compiler cannot hide the internals, and the linker does it.

# Sets `result` to patterns that match the mangled symbols of the public names.
function(list_public_symbols result)
  file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/skerry/*.h)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})
  set(patterns "")
  foreach(header IN LISTS headers)
    file(READ ${header} text)
    string(REGEX MATCHALL "\n(class SKERRY_API [A-Za-z]+|SKERRY_API [^(]+)" declarations "${text}")
    foreach(declaration IN LISTS declarations)
      string(REGEX MATCH "[A-Za-z0-9_]+$" name "${declaration}")
      string(LENGTH ${name} length)
      set(mangled 6skerry${length}${name})
      # Functions, const methods, and a class's type information.
      list(APPEND patterns _ZN${mangled}* _ZNK${mangled}* _ZT?N${mangled}E)
    endforeach()
  endforeach()
  set(${result} ${patterns} PARENT_SCOPE)
endfunction()

# Gives the shared library's public symbols the version SKERRY_MAJOR.MINOR. All others get
# SKERRY_INTERNAL_MAJOR.MINOR.PATCH, so a program that uses one loads only with that very release.
function(version_symbols library)
  list_public_symbols(patterns)
  set(script ${CMAKE_CURRENT_BINARY_DIR}/generated/${library}.map)
  file(CONFIGURE OUTPUT ${script} CONTENT "\
SKERRY_${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR} { global: ${patterns}; };
SKERRY_INTERNAL_${PROJECT_VERSION} { global: *; };
")
  target_link_options(${library} PRIVATE -Wl,--version-script=${script})
  set_property(TARGET ${library} APPEND PROPERTY LINK_DEPENDS ${script})
endfunction()

# Makes a static library of the targets in the remaining arguments. Their objects are joined into
# one, in which every symbol but the public ones is local.
function(add_sealed_library library)
  list_public_symbols(patterns)
  list(TRANSFORM patterns PREPEND --keep-global-symbol=)
  list(TRANSFORM ARGN REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
  # COMDAT groups are dissolved, or the final link could discard our now local copy of a template.
  # GCC gives some static variables a "unique" binding, which objcopy localizes only once it is weak.
  add_custom_command(
    OUTPUT ${library}.o DEPENDS ${ARGN} ${objects} COMMAND_EXPAND_LISTS VERBATIM
    COMMAND ${CMAKE_LINKER} -r --force-group-allocation -o ${library}.o "${objects}"
    COMMAND ${CMAKE_NM} --defined-only --extern-only -j ${library}.o > ${library}.symbols
    COMMAND ${CMAKE_OBJCOPY} --weaken-symbols=${library}.symbols ${library}.o
    COMMAND ${CMAKE_OBJCOPY} --wildcard ${patterns} ${library}.o)
  add_library(${library} STATIC ${CMAKE_CURRENT_BINARY_DIR}/${library}.o)
  set_target_properties(${library} PROPERTIES LINKER_LANGUAGE CXX)
endfunction()
