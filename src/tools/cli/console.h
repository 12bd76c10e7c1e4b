#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

#include "core/base/progress.h"
#include "tools/report/style.h"

namespace skerry::cli {

/// Colour and a width if `descriptor` is a terminal, and else neither.
Style style_of(int descriptor);

/// From now on `style_of` gives that, for standard output or error.
void impose_style(int descriptor, Style style);

/// Thrown when whoever read standard output has left, as `head` does.
struct ClosedPipe {};

/// These write to standard output, and throw `ClosedPipe` or `Error` if that fails.
void print(std::string_view text);
void finish_printing();

/// If this fails, there is nowhere left to say so.
void write_error(std::string_view text);

/// Standard error: notes, warnings and errors, and signs of life. Those are a bar below the rest on
/// a terminal, and elsewhere a line after a long silence.
class Console final : public Progress {
 public:
  ~Console() override { stop_work(); }

  /// Until `stop_work`, there are signs of life even while no task reports any. They say `work`,
  /// such as "Compiling". A process that forks to run more of this program must not start any.
  void start_work(std::string work);
  void stop_work();

  void update(std::string_view task, std::int64_t done, std::int64_t total) override;
  void note(std::string_view text) override;
  void warn(std::string_view text) override;
  void error(std::string_view text);

  /// A command to go on with.
  void suggest(std::string_view line);

  /// A line of our own, with no prefix.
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
  Clock::time_point shown_ = Clock::now();  ///< When anything last was
  std::chrono::seconds log_interval_{10};
  bool showing_bar_ = false;
};

}  // namespace skerry::cli
