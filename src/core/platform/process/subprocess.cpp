#include "core/platform/process/subprocess.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <sstream>
#include <thread>

#include "core/base/error.h"
#include "core/base/interrupt.h"
#include "core/platform/files/blob.h"

namespace skerry {
namespace {

using Streams = std::array<MemoryFile, 3>;

pid_t start(std::vector<std::string>& command, const Streams& streams) {
  const std::vector<char*> arguments = exec_arguments(command);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int i = 0; i < std::ssize(streams); ++i) {
    posix_spawn_file_actions_adddup2(&actions, streams[i].descriptor(), i);
  }
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  require(error != ENOENT, "`{}` is not on the PATH", command[0]);
  require(error == 0, "`{}` cannot be started: {}", command[0], std::strerror(error));
  return child;
}

/// The first line that speaks of an error, or else the first.
std::string cause_in(const std::string& said) {
  const std::size_t word = said.find("error");
  const std::size_t start = word == std::string::npos ? 0 : said.rfind('\n', word) + 1;
  return said.substr(start, said.find('\n', start) - start);
}

}  // namespace

MemoryFile::MemoryFile(std::string_view text) : file_(memfd_create("", MFD_CLOEXEC)) {
  if (!file_ || !write_fully(file_.get(), std::as_bytes(std::span(text))))
    fail("cannot make a temporary file: {}", std::strerror(errno));
  lseek(file_.get(), 0, SEEK_SET);
}

std::string MemoryFile::text() const {
  std::string text(std::max<off_t>(lseek(file_.get(), 0, SEEK_END), 0), '\0');
  text.resize(std::max<ssize_t>(pread(file_.get(), text.data(), text.size(), 0), 0));
  return text;
}

std::vector<char*> exec_arguments(std::vector<std::string>& command) {
  std::vector<char*> arguments(command.size() + 1);
  for (std::size_t i = 0; i < command.size(); ++i) arguments[i] = command[i].data();
  return arguments;
}

bool is_on_path(const std::string& program) {
  const char* path = std::getenv("PATH");
  std::istringstream folders(path != nullptr ? path : "/usr/bin:/bin");
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (access(format("{}/{}", folder.empty() ? "." : folder, program).c_str(), X_OK) == 0)
      return true;
  }
  return false;
}

std::string output_of(std::vector<std::string> command, std::string_view input,
                      std::chrono::seconds limit) {
  const Streams streams = {MemoryFile(input), MemoryFile(), MemoryFile()};
  const pid_t child = start(command, streams);
  const auto deadline = std::chrono::steady_clock::now() + limit;
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    try {
      check_interrupt();
      require(std::chrono::steady_clock::now() < deadline, "`{}` did not finish in {} seconds",
              command[0], limit.count());
    } catch (...) {
      kill(child, SIGKILL);
      waitpid(child, nullptr, 0);
      throw;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  if (status != 0) {
    const std::string said = streams[STDERR_FILENO].text();
    fail("`{}` failed{}{}", command[0], said.empty() ? "" : ": ", cause_in(said));
  }
  return streams[STDOUT_FILENO].text();
}

}  // namespace skerry
