# The programs for boards of this build's architecture, linked from the library's own objects.
#
# The static one runs on any Linux, but cannot load a GPU's driver. The other is the same but for
# glibc, which it takes from the board. A static build's own program is the first of these.
set(archives "")
foreach(name IN ITEMS csv png jpeg minizip pcre2-8 utf8proc z)
  find_library(ARCHIVE_${name} lib${name}.a)
  if(NOT ARCHIVE_${name})
    message(STATUS "Leaving out the programs for boards, which need lib${name}.a")
    return()
  endif()
  list(APPEND archives ${ARCHIVE_${name}})
endforeach()

# add_board_program(TARGET SUFFIX LINK_OPTION...)
function(add_board_program target suffix)
  get_target_property(layers skerry LINK_LIBRARIES)
  add_executable(${target} $<TARGET_OBJECTS:skerry_cli_objects>)
  foreach(layer IN LISTS layers)
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:${layer}>)
  endforeach()
  target_link_libraries(${target} PRIVATE static_fmt ${archives} Threads::Threads ${CMAKE_DL_LIBS})
  # Setting the options drops the -static that a static build gives every target.
  set_target_properties(${target} PROPERTIES LINK_OPTIONS "${ARGN};-s;LINKER:--gc-sections"
                        OUTPUT_NAME skerry-${CMAKE_SYSTEM_PROCESSOR}${suffix}
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endfunction()

if(NOT SKERRY_STATIC)
  add_board_program(skerry_board "" -static)
endif()
# At a fixed address it needs no table of relocations, and so is smaller.
add_board_program(skerry_board_glibc -glibc -no-pie -static-libstdc++ -static-libgcc)
target_sources(skerry_board_glibc PRIVATE core/platform/old_glibc/arc4random.cpp)
