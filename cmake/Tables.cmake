# Writes `SKERRY_TABLE(NAME)` to generated/`output` for each `type NAME() {` that starts a line of a
# file under `folder`. A registry includes that, so a new table needs no line in any other file.
function(list_tables folder type output)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${folder}/*.cpp)
  set(text "")
  foreach(file IN LISTS files)
    file(STRINGS ${file} lines REGEX "^${type} [a-z0-9_]+\\(\\) {")
    if(lines MATCHES "^${type} ([a-z0-9_]+)")
      string(APPEND text "SKERRY_TABLE(${CMAKE_MATCH_1})\n")
    endif()
  endforeach()
  file(CONFIGURE OUTPUT generated/${output} CONTENT "${text}")
endfunction()
