#include "core/platform/board/board_report.h"

#include <elf.h>

#include <algorithm>
#include <condition_variable>
#include <ctime>
#include <fstream>
#include <mutex>
#include <thread>

#include "core/platform/cpu.h"
#include "core/platform/files/paths.h"
#include "core/platform/files/system_files.h"
#include "core/platform/memory.h"

namespace skerry {
namespace {

namespace fs = std::filesystem;

std::optional<double> largest(const std::vector<fs::path>& files, double unit) {
  std::optional<double> most;
  for (const fs::path& file : files) most = std::max(most, system_number(file, unit));
  return most;
}

std::optional<double> temperature_of(const fs::path& root) {
  const auto zones = largest(matching_paths(root / "sys/class/thermal/thermal_zone*/temp"), 1e-3);
  return zones ? zones : largest(matching_paths(root / "sys/class/hwmon/*/temp*_input"), 1e-3);
}

/// Arm's cores have no name in /proc/cpuinfo, but the device tree says what they are.
std::optional<std::string> cpu_of(const fs::path& root) {
  if (auto name = system_field(root / "proc/cpuinfo", "model name")) return name;
  const auto cores = matching_paths(root / "sys/firmware/devicetree/base/cpus/cpu@*/compatible");
  return cores.empty() ? std::nullopt : system_line(cores.back());
}

/// QEMU fakes /proc/self/exe, but not /proc/thread-self/exe, which thus leads to QEMU itself.
bool is_emulated(const fs::path& root) {
  Elf64_Ehdr header = {};
  std::ifstream(root / "proc/thread-self/exe", std::ios::binary)
      .read(reinterpret_cast<char*>(&header), sizeof header);
  std::error_code ignored;
  const std::string name = fs::read_symlink(root / "proc/thread-self/exe", ignored).filename();
  return name.starts_with("qemu-") ||
         (header.e_machine != EM_NONE &&
          header.e_machine != (own_architecture() == "aarch64" ? EM_AARCH64 : EM_X86_64));
}

double cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

// These bits tell of a capped clock, throttling and the soft temperature limit. Those 16 bits
// higher tell whether each has happened since they were last cleared.
constexpr unsigned long throttled_now = 0xE;
constexpr unsigned long throttled_once = throttled_now << 16;

constexpr std::chrono::milliseconds throttle_period(200);

}  // namespace

/// Follows the throttling flags of a Raspberry Pi's firmware. The firmware remembers that it has
/// throttled, but Linux's driver `raspberrypi-hwmon` clears that every 2 seconds, so a thread reads
/// the flags more often.
class ThrottleWatch {
 public:
  explicit ThrottleWatch(std::filesystem::path file) : file_(std::move(file)) {
    sample();
    poller_ = std::jthread([this](const std::stop_token& stop) {
      std::unique_lock lock(mutex_);
      std::condition_variable_any pause;
      while (!pause.wait_for(lock, stop, throttle_period, [&] { return stop.stop_requested(); }))
        sample();
    });
  }

  /// Whether the CPU has been throttled since construction. Nothing if the flags cannot tell.
  std::optional<bool> throttled() {
    const std::lock_guard lock(mutex_);
    sample();
    if (has_throttled_) return true;
    // A flag that was set before, and never cleared, would hide a new event.
    return from_before_ == 0 ? std::optional(false) : std::nullopt;
  }

 private:
  void sample() {
    unsigned long flags = 0;
    if (!(std::ifstream(file_) >> std::hex >> flags)) return;
    from_before_ = from_before_.value_or(throttled_once) & flags;
    has_throttled_ |= (flags & (throttled_now | throttled_once) & ~*from_before_) != 0;
  }

  std::filesystem::path file_;
  std::optional<unsigned long> from_before_;  ///< Remembered flags that have not been cleared yet
  bool has_throttled_ = false;
  std::mutex mutex_;
  std::jthread poller_;  ///< Last, so that it stops before the members that it reads go
};

BoardMonitor::BoardMonitor(std::string device, fs::path root) : root_(std::move(root)) {
  start_ = {
      .device = std::move(device),
      .model = system_line(root_ / "sys/firmware/devicetree/base/model"),
      .cpu = cpu_of(root_),
      .architecture = std::string(own_architecture()),
      .emulated = is_emulated(root_),
      .cores = usable_cores(),
      .governor = system_line(root_ / "sys/devices/system/cpu/cpu0/cpufreq/scaling_governor"),
      .max_frequency_mhz = largest(
          matching_paths(root_ / "sys/devices/system/cpu/cpufreq/policy*/scaling_max_freq"), 1e-3),
      .load = system_number(root_ / "proc/loadavg"),
      .cpu_seconds = cpu_seconds(),
      .temperature_before = temperature_of(root_)};
  start_.memory_bytes = system_bytes(root_ / "proc/meminfo", "MemTotal");

  for (const fs::path& file :
       matching_paths(root_ / "sys/devices/platform/*/*firmware/get_throttled")) {
    if (!firmware_) firmware_ = std::make_shared<ThrottleWatch>(file);
  }
  const auto watch = [&](std::vector<Counter>& counters, const fs::path& file) {
    if (const auto first = system_number(file))
      counters.push_back({file, *first, system_number(file.parent_path() / "max_energy_range_uj")});
  };
  for (const fs::path& file :
       matching_paths(root_ / "sys/devices/system/cpu/cpu*/thermal_throttle/*_throttle_count")) {
    watch(throttle_counts_, file);
  }
  // Count only CPU packages. Every other zone overlaps one, and would be counted twice.
  for (const fs::path& zone : matching_paths(root_ / "sys/class/powercap/intel-rapl:?")) {
    if (system_line(zone / "name").value_or("").starts_with("package"))
      watch(microjoules_, zone / "energy_uj");
  }
  // Rails may overlap too, so one meter is used only if it is the only one.
  const auto meters = matching_paths(root_ / "sys/class/hwmon/*/energy*_input");
  if (microjoules_.empty() && meters.size() == 1) watch(microjoules_, meters[0]);
}

std::optional<bool> BoardMonitor::throttled() const {
  if (firmware_) return firmware_->throttled();
  if (throttle_counts_.empty()) return std::nullopt;
  return std::ranges::any_of(throttle_counts_,
                             [](const Counter& c) { return system_number(c.file) > c.first; });
}

std::optional<double> BoardMonitor::joules() const {
  // No package takes this much power, so in less time a counter cannot have wrapped twice.
  constexpr double most_microwatts = 500e6;
  std::optional<double> sum;
  for (const auto& [file, first, range] : microjoules_) {
    const std::optional<double> last = system_number(file);
    if (!last || (range ? watch_.seconds() * most_microwatts > *range : *last < first)) return {};
    sum = sum.value_or(0) + (*last - first + (*last < first ? range.value_or(0) : 0)) / 1e6;
  }
  return sum;
}

BoardReport BoardMonitor::report() const {
  BoardReport report = start_;
  report.seconds = watch_.seconds();
  report.cpu_seconds = cpu_seconds() - start_.cpu_seconds;
  report.peak_memory_bytes = static_cast<Index>(peak_memory_bytes());
  report.temperature = temperature_of(root_);
  report.throttled = throttled();
  report.joules = joules();
  return report;
}

std::string_view own_architecture() {
#ifdef __aarch64__
  return "aarch64";
#else
  return "x86_64";
#endif
}

}  // namespace skerry
