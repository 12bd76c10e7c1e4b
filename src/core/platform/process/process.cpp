#include "core/platform/process/process.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>

#include "core/base/interrupt.h"

namespace skerry {
namespace {

static_assert(Signal::hang_up == Signal{SIGHUP} && Signal::interrupt == Signal{SIGINT} &&
              Signal::kill == Signal{SIGKILL} && Signal::broken_pipe == Signal{SIGPIPE} &&
              Signal::terminate == Signal{SIGTERM} && Signal::file_too_large == Signal{SIGXFSZ});

volatile std::sig_atomic_t stop_signal = 0;

struct Stopped {};

void handle_stop_signals(void (*handler)(int)) {
  std::signal(SIGINT, handler);
  std::signal(SIGTERM, handler);
}

void note_signal(int number) {
  stop_signal = number;
  handle_stop_signals(SIG_DFL);
}

}  // namespace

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

std::string description_of(Signal signal) { return strsignal(static_cast<int>(signal)); }

void ignore_signal(Signal signal) { std::signal(static_cast<int>(signal), SIG_IGN); }

void stop_gently(FunctionRef<void()> work) {
  const auto check = [] {
    if (stop_signal != 0) throw Stopped();
  };
  handle_stop_signals(note_signal);
  try {
    const InterruptScope scope(check);
    work();
  } catch (const Stopped&) {
    // Dying by the signal tells a shell to stop its loop too.
    std::raise(stop_signal);
  }
  handle_stop_signals(SIG_DFL);
}

}  // namespace skerry
