if(SKBUILD)
  # The wheel: the module and the program share the library, inside the package.
  set(program_dir skerry/bin)
  set(library_dir skerry/lib)
  set_target_properties(_core PROPERTIES INSTALL_RPATH "$ORIGIN/lib")
  install(TARGETS _core LIBRARY DESTINATION skerry)
  install(TARGETS skerry LIBRARY DESTINATION ${library_dir})
  install(FILES bindings/python/_skerry_launcher.py DESTINATION .)
  # The wheel holds these libraries' code, so it carries their notices.
  set(notices ${SKBUILD_METADATA_DIR}/licenses)
  foreach(package IN LISTS needed_packages ITEMS glslang-dev spirv-tools)
    file(REAL_PATH /usr/share/doc/${package}/copyright notice)
    install(FILES ${notice} DESTINATION ${notices}/${package} OPTIONAL)
  endforeach()
  file(GLOB notice ${NB_DIR}-*.dist-info/licenses/LICENSE)
  install(FILES ${notice} DESTINATION ${notices}/nanobind)
elseif(SKERRY_STATIC)
  # The program alone, which has no library to find.
  install(TARGETS skerry_cli)
  return()
else()
  # A prefix: the program, and what `find_package(skerry)` needs.
  include(GNUInstallDirs)
  include(CMakePackageConfigHelpers)
  set(program_dir ${CMAKE_INSTALL_BINDIR})
  set(library_dir ${CMAKE_INSTALL_LIBDIR})
  set_target_properties(skerry PROPERTIES VERSION ${PROJECT_VERSION}
                        SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  install(TARGETS skerry skerry_core EXPORT skerry INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(DIRECTORY include/skerry TYPE INCLUDE)
  install(EXPORT skerry NAMESPACE skerry:: FILE skerryTargets.cmake
          DESTINATION ${library_dir}/cmake/skerry)
  write_basic_package_version_file(skerryConfigVersion.cmake COMPATIBILITY SameMajorVersion)
  install(FILES cmake/skerryConfig.cmake ${PROJECT_BINARY_DIR}/skerryConfigVersion.cmake
          DESTINATION ${library_dir}/cmake/skerry)
endif()

if(TARGET skerry_shaderc)
  install(TARGETS skerry_shaderc LIBRARY DESTINATION ${library_dir})
endif()
cmake_path(RELATIVE_PATH library_dir BASE_DIRECTORY ${program_dir} OUTPUT_VARIABLE to_library)
set_target_properties(skerry_cli PROPERTIES INSTALL_RPATH "$ORIGIN/${to_library}")
install(TARGETS skerry_cli RUNTIME DESTINATION ${program_dir})
