#pragma once

#include <array>
#include <chrono>
#include <string>
#include <vector>

#include "core/platform/files/file.h"
#include "core/platform/process/process.h"

namespace skerry {

struct ExitStatus {
  int code = 0;                  ///< 1 if a signal ended the process
  Signal signal = Signal::none;  ///< The signal that ended it
};

/// A child process. If it still runs when this object is destroyed, it is killed.
class Subprocess {
 public:
  /// The child's standard input, output and error.
  using Streams = std::array<const File*, 3>;

  /// Starts the program `command[0]`, from the PATH and with no shell. Throws if that fails.
  Subprocess(std::vector<std::string> command, const Streams& streams);

  /// Forks a child that exits with the result of `work`. It gets the signal `if_orphaned` when the
  /// calling thread ends.
  Subprocess(FunctionRef<int()> work, const Streams& streams, Signal if_orphaned);

  ~Subprocess();
  Subprocess(const Subprocess&) = delete;
  Subprocess& operator=(const Subprocess&) = delete;

  /// Does nothing once the child is known to have ended.
  void send(Signal signal) const;

  bool has_ended();
  ExitStatus wait();

 private:
  /// Collects the status if the child has ended. `options` are those of `waitpid`.
  void reap(int options);

  int id_ = -1;  ///< Negative once it has ended
  int status_ = 0;
};

/// Turns this process into the program `command[0]`, from the PATH. Returns only if that fails.
void replace_process(std::vector<std::string> command);

bool is_on_path(const std::string& program);

/// Runs a program from the PATH, with no shell, feeds it `input`, and gives its standard output.
/// Throws `Error` if it is missing, fails, or has to be ended at `limit`.
std::string output_of(const std::vector<std::string>& command, std::string_view input,
                      std::chrono::seconds limit);

}  // namespace skerry
