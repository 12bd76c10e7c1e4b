#pragma once

// This folder is built with the GPU back end, so skerry::core needs no dynamic loader.

#include <filesystem>
#include <string>
#include <vector>

namespace skerry {

/// A library that is loaded at run time. It is never unloaded, since a driver may have threads.
class SharedLibrary {
 public:
  /// `name` is a path, or a name for the system to look up. Throws with the cause.
  explicit SharedLibrary(const std::string& name);

  /// The first of `names` that loads. If none does, throws with the first one's cause and `advice`.
  static SharedLibrary first_of(const std::vector<std::string>& names, std::string_view advice);

  /// Points `function` at the library's function of that name. Throws if there is none.
  template <class Function>
  void bind(Function*& function, const char* name) const {
    function = reinterpret_cast<Function*>(symbol(name));
  }

  std::filesystem::path path() const;

 private:
  void* symbol(const char* name) const;

  void* handle_ = nullptr;
};

/// A file's path, size and date, which change if another version replaces it.
std::string fingerprint_of(const std::filesystem::path& library);

/// The file libskerry.so.
std::filesystem::path own_library();

/// The files of all the libraries that this process has loaded.
std::vector<std::filesystem::path> loaded_libraries();

}  // namespace skerry
