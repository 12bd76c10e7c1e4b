#include "core/platform/process/signals.h"

#include <csignal>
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
