#pragma once

#include "core/base/progress.h"
#include "core/platform/process/subprocess.h"
#include "tools/devices/device_names.h"
#include "tools/devices/ssh/channel.h"

namespace skerry::ssh {

/// The hidden command that makes the program an agent. Its one argument is its folder.
inline constexpr std::string_view agent_command = "board-agent";

/// What an agent prints before its first message, followed by its version and a line end.
inline constexpr std::string_view agent_greeting = "skerry: ready ";

/// Whether the command would use the board's GPU. The static program cannot load a driver, so that
/// takes the one that is linked against the board's glibc.
enum class GpuUse { none, if_possible, required };

/// One run of the system's `ssh`, with Skerry's agent at its far end. Nothing that a user named
/// ever reaches the board's shell.
class Connection {
 public:
  /// Sends the program if the board lacks it. Throws an `Error` with the cause and the way out.
  Connection(const BoardAddress& address, GpuUse gpu, std::string_view version, Progress& progress);
  ~Connection();
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  Channel& channel() { return *channel_; }

  /// Ends `ssh`, and gives the last lines that it or the board wrote to standard error.
  std::string hang_up();

 private:
  /// Closes the child's ends of the pipes on return, so that the end of `ssh` shows at once.
  void start(const BoardAddress& address);
  void bring_up(const BoardAddress& address, GpuUse gpu, std::string_view version,
                Progress& progress);
  void write(std::string_view bytes) const;

  /// The rest of the next line that starts with "skerry: ". Logins may print others.
  std::string answer(double seconds) const;

  std::optional<Subprocess> ssh_;
  File to_board_;
  File from_board_;
  File complaints_ = File::in_memory();
  std::optional<Channel> channel_;
};

}  // namespace skerry::ssh
