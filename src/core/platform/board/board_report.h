#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "core/base/shape.h"
#include "core/base/stopwatch.h"

namespace skerry {

class ThrottleWatch;

/// The machine that a command ran on, with its load, heat and energy. A figure that the machine
/// does not expose is absent.
struct BoardReport {
  std::string device;  ///< As the user named it; empty for this machine
  std::optional<std::string> model;
  std::optional<std::string> cpu;
  std::string architecture;  ///< Of the program
  bool emulated = false;     ///< The program ran under an emulator, so its times mean nothing
  int cores = 0;
  std::optional<Index> memory_bytes;
  std::optional<std::string> governor;
  std::optional<double> max_frequency_mhz;

  std::optional<double> load;  ///< Over the minute before the command
  double seconds = 0;
  double cpu_seconds = 0;
  Index peak_memory_bytes = 0;

  // Of the hottest sensor, in degrees Celsius.
  std::optional<double> temperature_before;
  std::optional<double> temperature;

  std::optional<bool> throttled;  ///< At any time during the command
  std::optional<double> joules;   ///< Includes that of other programs
};

/// Watches the machine from the moment that it is constructed.
class BoardMonitor {
 public:
  /// Reads /proc and /sys below `root`, which tests set.
  explicit BoardMonitor(std::string device, std::filesystem::path root = "/");

  BoardReport report() const;

 private:
  struct Counter {
    std::filesystem::path file;
    double first = 0;
    std::optional<double> range;  ///< The value at which the counter wraps
  };

  std::optional<bool> throttled() const;
  std::optional<double> joules() const;

  std::filesystem::path root_;
  BoardReport start_;
  std::shared_ptr<ThrottleWatch> firmware_;  ///< Null unless this is a Raspberry Pi
  std::vector<Counter> throttle_counts_;
  std::vector<Counter> microjoules_;
  Stopwatch watch_;
};

/// The architecture that this program was built for, as `uname -m` names it.
std::string_view own_architecture();

}  // namespace skerry
