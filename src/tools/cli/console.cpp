#include "tools/cli/console.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <optional>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/platform/process/process.h"

namespace skerry::cli {
namespace {

/// Work that ends sooner than this shows no bar at all.
constexpr std::chrono::milliseconds redraw_interval(100);

/// How often a terminal shows the time so far, while no task reports progress.
constexpr std::chrono::seconds tick_interval(1);

/// In a log, the time between progress lines doubles up to this.
constexpr std::chrono::seconds longest_log_interval(60);

[[noreturn]] void cannot_print() {
  if (errno == EPIPE) throw ClosedPipe();
  fail("cannot write to standard output: {}", std::strerror(errno));
}

std::array<std::optional<Style>, 3> imposed_styles;

std::string clock_text(double seconds) {
  const auto whole = std::lround(seconds);
  if (whole < 3600) return format("{}:{:02}", whole / 60, whole % 60);
  return format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

std::string figures_text(double fraction, double elapsed) {
  if (fraction <= 0) return clock_text(elapsed) + " so far";
  return format("{}%, {} left", static_cast<int>(100 * fraction),
                clock_text(elapsed * (1 - fraction) / fraction));
}

std::string bar_text(std::string_view task, double fraction, const std::string& figures,
                     int columns) {
  if (fraction <= 0) return format("{}: {}", task, figures).substr(0, columns - 1);
  // A line that wrapped could not be erased.
  const int length = std::min(columns - columns_of(task) - columns_of(figures) - 5, 40);
  if (length < 5) return figures.substr(0, columns - 1);
  const std::string filled(static_cast<std::size_t>(fraction * length), '=');
  return format("{} [{:{}}] {}", task, filled, length, figures);
}

}  // namespace

void impose_style(int descriptor, Style style) { imposed_styles.at(descriptor) = style; }

void write_error(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

Style style_of(int descriptor) {
  if (const auto& imposed = imposed_styles.at(descriptor)) return *imposed;
  const int width = environment("TERM") == "dumb" ? 0 : terminal_width(descriptor);
  return {.colour = width > 0 && environment("NO_COLOR").empty(), .width = width};
}

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size()) cannot_print();
}

void finish_printing() {
  if (std::fflush(stdout) != 0) cannot_print();
}

void Console::start_work(std::string work) {
  stop_work();
  work_ = std::move(work);
  work_started_ = shown_ = Clock::now();
  try {
    ticker_ = std::thread([this] { keep_showing(); });
  } catch (const std::system_error&) {
    work_.clear();  // Without the thread, only the time so far goes unshown.
  }
}

void Console::stop_work() {
  {
    const std::lock_guard lock(mutex_);
    work_.clear();
    task_.clear();
    erase_bar();
  }
  stopped_.notify_one();
  if (ticker_.joinable()) ticker_.join();
}

void Console::keep_showing() {
  std::unique_lock lock(mutex_);
  while (!work_.empty()) {
    const Clock::time_point due = shown_ + (style_.width > 0 ? tick_interval : log_interval_);
    if (const Clock::time_point now = Clock::now(); now >= due) {
      show(now);
    } else {
      stopped_.wait_until(lock, due);
    }
  }
}

void Console::update(std::string_view task, std::int64_t done, std::int64_t total) {
  const std::lock_guard lock(mutex_);
  if (done >= total) {
    task_.clear();
    erase_bar();
    return;
  }
  const Clock::time_point now = Clock::now();
  if (task != task_) {
    task_ = task;
    task_started_ = now;
  }
  fraction_ = static_cast<double>(done) / static_cast<double>(total);
  const Clock::time_point due =
      style_.width > 0 ? std::max(shown_, task_started_) + redraw_interval : shown_ + log_interval_;
  if (now >= due) show(now);
}

void Console::show(Clock::time_point now) {
  shown_ = now;
  const bool has_task = !task_.empty();
  const std::string& what = has_task ? task_ : work_;
  const double fraction = has_task ? fraction_ : 0;
  const std::chrono::duration<double> elapsed = now - (has_task ? task_started_ : work_started_);
  const std::string figures = figures_text(fraction, elapsed.count());
  style_ = style_of(standard_error);  // The window may have been resized.
  showing_bar_ = style_.width > 0;
  if (showing_bar_) {
    write_error(format("\r{}\x1b[K", bar_text(what, fraction, figures, style_.width)));
  } else {
    write_error(format("progress: {}: {}\n", what, figures));
    log_interval_ = std::min(2 * log_interval_, longest_log_interval);
  }
}

void Console::note(std::string_view text) { say("note:", Tone::faint, text); }
void Console::warn(std::string_view text) { say("warning:", Tone::warning, text); }
void Console::suggest(std::string_view line) { say("next:", Tone::faint, line); }

void Console::narrate(std::string_view line, Tone tone) { say(line, tone, ""); }

void Console::error(std::string_view text) {
  stop_work();
  say("error:", Tone::error, text);
}

void Console::say(std::string_view prefix, Tone tone, std::string_view text) {
  const std::lock_guard lock(mutex_);
  shown_ = Clock::now();
  erase_bar();
  write_error(format("{}{}{}\n", style_.paint(prefix, tone), text.empty() ? "" : " ",
                     printable(text, Newlines::keep)));
}

void Console::erase_bar() {
  if (showing_bar_) write_error("\r\x1b[K");
  showing_bar_ = false;
}

}  // namespace skerry::cli
