# What `find_package(skerry)` reads. It gives the targets skerry::skerry and skerry::core.
# The public headers need only the standard library, and skerry::core holds its own copy of fmt.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/skerryTargets.cmake)
