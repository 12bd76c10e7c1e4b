#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

#include "core/base/progress.h"
#include "tools/report/style.h"

namespace skerry::cli {

/// Has colour and a width only if `descriptor` is a terminal.
Style style_of(int descriptor);

/// Makes `style_of` give `style` for that stream. A board uses this to match its client's terminal.
void impose_style(int descriptor, Style style);

/// Thrown when whoever read standard output has left, as `head` does.
struct ClosedPipe {};

/// These write to standard output, and throw `ClosedPipe` or `Error` if that fails.
void print(std::string_view text);
void finish_printing();

/// Writes to standard error. It ignores a failure, since there is nowhere left to report one.
void write_error(std::string_view text);

/// Writes notes, warnings, errors and progress to standard error. On a terminal, progress is a bar
/// below the other lines. Elsewhere it is a line, written only after a long silence.
class Console final : public Progress {
 public:
  ~Console() override { stop_work(); }

  /// Until `stop_work`, a thread shows `work`, such as "Compiling", with the time so far whenever
  /// no task reports progress. A process that will fork to run more of this program must not call
  /// it.
  void start_work(std::string work);
  void stop_work();

  void update(std::string_view task, std::int64_t done, std::int64_t total) override;
  void note(std::string_view text) override;
  void warn(std::string_view text) override;
  void error(std::string_view text);

  /// Prints a command that the user may want to run next.
  void suggest(std::string_view line);

  /// Prints a line with no prefix.
  void narrate(std::string_view line, Tone tone);

 private:
  using Clock = std::chrono::steady_clock;

  void say(std::string_view prefix, Tone tone, std::string_view text);
  void keep_showing();

  // These need the lock.
  void show(Clock::time_point now);
  void erase_bar();

  std::mutex mutex_;
  std::condition_variable stopped_;
  std::thread ticker_;

  Style style_ = style_of(2);
  std::string work_;
  std::string task_;
  double fraction_ = 0;  ///< Of the task
  Clock::time_point work_started_;
  Clock::time_point task_started_;
  Clock::time_point shown_ = Clock::now();  ///< When anything was last written
  std::chrono::seconds log_interval_{10};
  bool showing_bar_ = false;
};

}  // namespace skerry::cli
