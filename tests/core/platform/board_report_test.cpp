#include "core/platform/board/board_report.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <thread>

#include <unistd.h>
#include "core/base/stopwatch.h"
#include "core/platform/files/atomic_file.h"
#include "core/platform/files/file.h"
#include "core/platform/files/paths.h"
#include "tools/devices/ssh/agent.h"

namespace skerry {
namespace {

using namespace std::string_view_literals;

/// The files of /proc and /sys, as the kernel's documentation has them.
struct BoardReportTest : testing::Test {
  void put(const char* name, std::string_view text) const { write_file(root.path() / name, text); }
  BoardMonitor monitor() const { return BoardMonitor("rpi5", root.path()); }

  TemporaryFolder root;
};

constexpr const char* flags = "sys/devices/platform/soc@107c000000/soc:firmware/get_throttled";

TEST_F(BoardReportTest, InventsNothing) {
  put("sys/class/thermal/thermal_zone0/temp", "");
  const BoardReport r = monitor().report();
  EXPECT_FALSE(r.model || r.cpu || r.memory_bytes || r.governor || r.max_frequency_mhz || r.load ||
               r.temperature || r.temperature_before || r.throttled.has_value() || r.joules);
}

TEST_F(BoardReportTest, ReadsARaspberryPi) {
  put("sys/firmware/devicetree/base/model", "Raspberry Pi 5 Model B Rev 1.0\0"sv);
  put("sys/firmware/devicetree/base/cpus/cpu@0/compatible", "arm,cortex-a76\0arm,armv8\0"sv);
  put("proc/meminfo", "MemTotal:        8241888 kB\nMemFree: 5 kB\n");
  put("proc/loadavg", "0.25 0.10 0.05 1/200 999\n");
  put("sys/devices/system/cpu/cpu0/cpufreq/scaling_governor", "ondemand\n");
  put("sys/devices/system/cpu/cpufreq/policy0/scaling_max_freq", "2400000\n");
  put("sys/class/thermal/thermal_zone0/temp", "48500\n");
  const BoardMonitor watching = monitor();
  put("sys/class/thermal/thermal_zone1/temp", "81000\n");

  const BoardReport r = watching.report();
  EXPECT_EQ(r.model, "Raspberry Pi 5 Model B Rev 1.0");
  EXPECT_EQ(r.cpu, "arm,cortex-a76");
  EXPECT_EQ(r.memory_bytes, Index{8241888} * 1024);
  EXPECT_EQ(r.governor, "ondemand");
  EXPECT_EQ(r.max_frequency_mhz, 2400);
  EXPECT_EQ(r.load, 0.25);
  EXPECT_EQ(r.temperature_before, 48.5);
  EXPECT_EQ(r.temperature, 81);
}

TEST_F(BoardReportTest, TellsThrottlingOnlyWhereTheFlagsDo) {
  const auto between = [&](const char* before, const char* after) {
    put(flags, before);
    const BoardMonitor watching = monitor();
    put(flags, after);
    return watching.report().throttled;
  };
  EXPECT_EQ(between("0\n", "0\n"), false);
  EXPECT_EQ(between("0\n", "40000\n"), true);
  EXPECT_EQ(between("40000\n", "40004\n"), true);
  EXPECT_EQ(between("40000\n", "40000\n"), std::nullopt);
  EXPECT_EQ(between("40000\n", "0\n"), false);
}

TEST_F(BoardReportTest, SeesThrottlingThatTheDriverClearsBeforeTheEnd) {
  put(flags, "0\n");
  const BoardMonitor watching = monitor();
  // A pipe in the file's place can be opened only once the monitor has come to read it.
  const std::filesystem::path pipe = root.path() / "pipe";
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  create_hard_link(pipe, root.path() / "next");
  rename(root.path() / "next", root.path() / flags);
  File writer;
  for (const Stopwatch watch; !writer && watch.seconds() < 60; std::this_thread::yield())
    writer = File(open(pipe.c_str(), O_WRONLY | O_NONBLOCK));
  put("next", "0\n");
  rename(root.path() / "next", root.path() / flags);
  ASSERT_EQ(write(writer.descriptor(), "40000\n", 6), 6);
  EXPECT_EQ(watching.report().throttled, true);
}

TEST_F(BoardReportTest, CountsEachJouleOnceAndAcrossAWrap) {
  put("sys/class/powercap/intel-rapl:0/name", "package-0\n");
  put("sys/class/powercap/intel-rapl:0/max_energy_range_uj", "262143000000\n");
  put("sys/class/powercap/intel-rapl:0/energy_uj", "262142000000\n");
  put("sys/class/powercap/intel-rapl:1/name", "psys\n");
  put("sys/class/powercap/intel-rapl:1/energy_uj", "0\n");
  const BoardMonitor watching = monitor();
  put("sys/class/powercap/intel-rapl:0/energy_uj", "2500000\n");
  put("sys/class/powercap/intel-rapl:1/energy_uj", "9000000\n");
  EXPECT_EQ(watching.report().joules, 3.5);
}

TEST(MirrorPrefixFilter, FindsTheRootWhereverTheTextIsCut) {
  const std::string text = std::string("'") + std::string(ssh::mirror_root) + "/a' and /proc";
  for (std::size_t cut = 0; cut <= text.size(); ++cut) {
    ssh::MirrorPrefixFilter filter;
    std::string passed = filter.pass(text.substr(0, cut));
    passed += filter.pass(text.substr(cut));
    EXPECT_EQ(passed + filter.rest(), "'/a' and /proc") << cut;
  }
}

}  // namespace
}  // namespace skerry
