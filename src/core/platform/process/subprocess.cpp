#include "core/platform/process/subprocess.h"

#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <ranges>
#include <thread>

#include "core/base/error.h"
#include "core/base/interrupt.h"

namespace skerry {
namespace {

/// The list that `execvp` takes. It points into `command`.
std::vector<char*> exec_arguments(std::vector<std::string>& command) {
  std::vector<char*> arguments(command.size() + 1);
  for (std::size_t i = 0; i < command.size(); ++i) arguments[i] = command[i].data();
  return arguments;
}

/// The first line that speaks of an error, or else the first line.
std::string cause_in(const std::string& errors) {
  const std::size_t word = errors.find("error");
  const std::size_t start = word == std::string::npos ? 0 : errors.rfind('\n', word) + 1;
  return errors.substr(start, errors.find('\n', start) - start);
}

}  // namespace

Subprocess::Subprocess(std::vector<std::string> command, const Streams& streams) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int i = 0; i < std::ssize(streams); ++i)
    posix_spawn_file_actions_adddup2(&actions, streams[i]->descriptor(), i);
  const int error = posix_spawnp(&id_, command[0].c_str(), &actions, nullptr,
                                 exec_arguments(command).data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  require(error != ENOENT, "`{}` is not on the PATH", command[0]);
  require(error == 0, "`{}` cannot be started: {}", command[0], std::strerror(error));
}

Subprocess::Subprocess(FunctionRef<int()> work, const Streams& streams, Signal if_orphaned) {
  const pid_t parent = getpid();
  id_ = fork();
  if (id_ < 0) fail("cannot start a process: {}", last_error());
  if (id_ > 0) return;
  std::signal(static_cast<int>(if_orphaned), SIG_DFL);
  prctl(PR_SET_PDEATHSIG, static_cast<int>(if_orphaned));
  for (int i = 0; i < std::ssize(streams); ++i) dup2(streams[i]->descriptor(), i);
  // The parent may have died before the signal was asked for.
  _exit(getppid() == parent ? work() : EXIT_FAILURE);
}

Subprocess::~Subprocess() {
  send(Signal::kill);
  wait();
}

void Subprocess::send(Signal signal) const {
  if (id_ > 0) kill(id_, static_cast<int>(signal));
}

void Subprocess::reap(int options) {
  if (id_ < 0) return;
  const pid_t ended = waitpid(id_, &status_, options);
  if (ended > 0 || (ended < 0 && errno != EINTR)) id_ = -1;
}

bool Subprocess::has_ended() {
  reap(WNOHANG);
  return id_ < 0;
}

ExitStatus Subprocess::wait() {
  while (id_ > 0) reap(0);
  if (WIFSIGNALED(status_)) return {EXIT_FAILURE, static_cast<Signal>(WTERMSIG(status_))};
  return {WEXITSTATUS(status_)};
}

void replace_process(std::vector<std::string> command) {
  execvp(command[0].c_str(), exec_arguments(command).data());
}

bool is_on_path(const std::string& program) {
  const char* path = std::getenv("PATH");
  const std::string_view folders = path != nullptr ? path : "/usr/bin:/bin";
  return std::ranges::any_of(std::views::split(folders, ':'), [&](const auto& folder) {
    const std::filesystem::path file =
        std::filesystem::path(folder.begin(), folder.end()) / program;
    return access(file.c_str(), X_OK) == 0;
  });
}

std::string output_of(const std::vector<std::string>& command, std::string_view input,
                      std::chrono::seconds limit) {
  const File in = File::in_memory(input);
  const File out = File::in_memory();
  const File errors = File::in_memory();
  Subprocess child(command, {&in, &out, &errors});
  for (const auto deadline = std::chrono::steady_clock::now() + limit; !child.has_ended();) {
    check_interrupt();
    require(std::chrono::steady_clock::now() < deadline, "`{}` did not finish in {} seconds",
            command[0], limit.count());
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  if (child.wait().code == 0) return out.contents();
  const std::string cause = cause_in(errors.contents());
  fail("`{}` failed{}{}", command[0], cause.empty() ? "" : ": ", cause);
}

}  // namespace skerry
