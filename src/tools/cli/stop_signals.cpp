#include "tools/cli/stop_signals.h"

#include <csignal>

#include "core/base/interrupt.h"

namespace skerry::cli {
namespace {

volatile std::sig_atomic_t received = 0;

struct Stopped {};

void handle_both(void (*handler)(int)) {
  std::signal(SIGINT, handler);
  std::signal(SIGTERM, handler);
}

void note_signal(int number) {
  received = number;
  handle_both(SIG_DFL);
}

}  // namespace

void stop_gently(FunctionRef<void()> work) {
  const auto check = [] {
    if (received != 0) throw Stopped();
  };
  handle_both(note_signal);
  try {
    const InterruptScope scope(check);
    work();
  } catch (const Stopped&) {
    // So that a shell's loop stops too.
    std::raise(received);
  }
  handle_both(SIG_DFL);
}

}  // namespace skerry::cli
