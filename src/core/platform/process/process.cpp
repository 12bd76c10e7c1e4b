#include "core/platform/process/process.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdlib>

namespace skerry {

int process_id() { return getpid(); }

bool on_fork(void (*before)(), void (*after)()) {
  return pthread_atfork(before, after, after) == 0;
}

std::filesystem::path own_program() {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored);
}

bool is_statically_linked() { return getauxval(AT_BASE) == 0; }

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

void set_environment(const char* name, const std::string& value) { setenv(name, value.c_str(), 1); }

void pin_folder(const std::filesystem::path& folder) {
  constexpr int descriptor = 99;
  static_assert(pinned_folder.ends_with("/99"));
  dup2(open(folder.c_str(), O_RDONLY | O_DIRECTORY), descriptor);
}

int terminal_width(int stream) {
  if (isatty(stream) == 0) return 0;
  winsize size{};
  return ioctl(stream, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace skerry
