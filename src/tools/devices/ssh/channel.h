#pragma once

// The protocol between a client and its agent on a board. Both always run the same version of
// Skerry.

#include <deque>
#include <optional>

#include "core/base/function_ref.h"
#include "core/base/stopwatch.h"
#include "core/graph/attributes.h"
#include "core/platform/files/file.h"

namespace skerry::ssh {

enum class Kind : char {
  ping,

  // To the board, in this order.
  argument,  ///< Of the command
  folder,    ///< An absolute path, to be made
  link,      ///< Its absolute path, and its target's
  file,      ///< Hash, size and absolute path
  output,    ///< A file whose changes go back
  results,   ///< A folder whose changes go back. From the board: how many of its files follow
  forget,    ///< The files are not to stay on the board
  start,     ///< The working folder
  stop,      ///< At any time: as SIGTERM

  // From the board.
  want,     ///< A hash. The files follow in the order in which they were wanted
  ready,    ///< No more are wanted
  waiting,  ///< Another command has the board
  out,      ///< Standard output
  err,      ///< Standard error
  result,   ///< An output's path, or a name in the folder. Its contents follow
  exit,     ///< Status and signal
  failure,  ///< Why the command could not run

  // Of a file, either way.
  data,
  end,
};

struct Message {
  Kind kind;
  std::string body;

  /// Its parts between zero bytes. Throws `ConnectionLost` unless there are that many.
  Strings fields(std::size_t count) const;
};

/// Thrown if the other end has gone, has stopped answering, or breaks the protocol.
struct ConnectionLost {};

/// Messages over two streams, which it does not own. While any method runs, it reads what
/// comes and sends pings, so that neither end can block the other. All throw `ConnectionLost`.
class Channel {
 public:
  /// After `patience` seconds without a byte, the other end counts as gone.
  Channel(const File& in, const File& out, double patience);

  void send(Kind kind, std::string_view body = {});
  void send(Kind kind, const Strings& fields);

  /// As `data` and `end`. Throws `Error` if the file cannot be read. `sent` gets each piece's size.
  void send_contents(const File& file, FunctionRef<void(std::size_t)> sent);

  /// Nothing if `seconds` pass, or one of `others` can be read.
  std::optional<Message> poll(double seconds, std::span<const int> others = {});
  Message receive();

  /// Hands each piece of `data` to `take`, up to `end`.
  void receive_contents(FunctionRef<void(std::string_view)> take);

  /// Call this during long work, so that the other end does not time out.
  void keep_alive() { pump(0, {}); }

  /// The body of the first message of that kind that has arrived but was not received yet. It never
  /// throws.
  std::optional<std::string> pending(Kind kind) const;

  void flush();

 private:
  /// False if one of `others` can be read.
  bool pump(double seconds, std::span<const int> others);
  void read_some();
  void append(Kind kind, std::string_view body);

  const File& in_;
  const File& out_;
  double patience_;
  bool ended_ = false;
  std::string received_;
  std::string unsent_;
  std::deque<Message> messages_;
  Stopwatch silence_;
  Stopwatch since_ping_;
};

}  // namespace skerry::ssh
