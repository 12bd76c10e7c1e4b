#include "core/platform/loader/shared_library.h"

#include <dlfcn.h>
#include <link.h>

#include "core/base/error.h"
#include "core/platform/process/process.h"

namespace skerry {
namespace {

void require_loader() {
  require(!is_statically_linked(),
          "this Skerry is linked statically, so it cannot load a driver; install the Python "
          "package on this machine, or build Skerry without SKERRY_STATIC");
}

}  // namespace

SharedLibrary::SharedLibrary(const std::string& name) {
  require_loader();
  // The static program is linked from the same objects, and the linker would warn of a direct call.
  auto* const open = reinterpret_cast<void* (*)(const char*, int)>(dlsym(RTLD_DEFAULT, "dlopen"));
  handle_ = open(name.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle_ == nullptr) fail("{}", dlerror());
}

SharedLibrary SharedLibrary::first_of(const std::vector<std::string>& names,
                                      std::string_view advice) {
  require_loader();
  std::string cause;
  for (const std::string& name : names) {
    try {
      return SharedLibrary(name);
    } catch (const Error& error) {
      if (cause.empty()) cause = error.what();
    }
  }
  fail("{}; {}", cause, advice);
}

void* SharedLibrary::symbol(const char* name) const {
  void* const found = dlsym(handle_, name);
  if (found == nullptr) fail("{} lacks the function {}; update it", path().string(), name);
  return found;
}

std::filesystem::path SharedLibrary::path() const {
  link_map* map = nullptr;
  return dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0 ? map->l_name : "";
}

std::string fingerprint_of(const std::filesystem::path& library) {
  std::error_code ignored;
  return format("{} {} {}", library.string(), file_size(library, ignored),
                last_write_time(library, ignored).time_since_epoch().count());
}

std::filesystem::path own_library() {
  Dl_info found = {};
  link_map* map = nullptr;
  if (dladdr1(reinterpret_cast<void*>(require_loader), &found, reinterpret_cast<void**>(&map),
              RTLD_DL_LINKMAP) == 0) {
    return {};
  }
  // A board's program holds the library's code. The loader knows it only by how it was called.
  if (map->l_name[0] == '\0') return own_program();
  std::error_code ignored;
  return std::filesystem::canonical(map->l_name, ignored);
}

std::vector<std::filesystem::path> loaded_libraries() {
  std::vector<std::filesystem::path> files;
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t /*size*/, void* found) {
        if (library->dlpi_name[0] != '\0')
          static_cast<decltype(files)*>(found)->emplace_back(library->dlpi_name);
        return 0;
      },
      &files);
  return files;
}

}  // namespace skerry
