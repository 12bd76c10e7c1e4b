#include "targets/cortex_m/qemu/qemu.h"

#include <cmath>
#include <cstring>
#include <utility>

#include "core/base/text.h"
#include "core/platform/files/atomic_file.h"
#include "core/platform/process/subprocess.h"
#include "targets/cortex_m/compiler/emit/footprint.h"

namespace skerry::qemu {
namespace {

constexpr const char* compiler = "arm-none-eabi-gcc";
constexpr const char* emulator = "qemu-system-arm";
constexpr const char* install =
    "sudo apt install gcc-arm-none-eabi libnewlib-arm-none-eabi qemu-system-arm";

/// The time limit, far above what a build takes. A run gets one more second for each million
/// multiply-adds.
constexpr std::chrono::seconds patience{300};

Strings words_of(std::string_view text) {
  const auto words = split(text, " ");
  return {words.begin(), words.end()};
}

Index output_bytes(const cortex_m::FirmwarePlan& plan) {
  Index bytes = 0;
  for (const cortex_m::Port& port : plan.outputs) bytes += port.bytes();
  return bytes;
}

/// `bytes` is all that the firmware wrote.
Trailer trailer_of(const cortex_m::FirmwarePlan& plan, const std::string& bytes) {
  require(bytes.size() >= output_bytes(plan) + sizeof(Trailer),
          "the firmware ended before it wrote its outputs");
  Trailer trailer = {};
  std::memcpy(&trailer, bytes.data() + output_bytes(plan), sizeof(trailer));
  return trailer;
}

}  // namespace

QemuModel::QemuModel(cortex_m::FirmwarePlan plan, ModelInfo info,
                     const std::filesystem::path& sources)
    : FirmwareModel(std::move(plan), std::move(info)), sources_(absolute(sources)) {
  require(target().qemu.has_value(),
          "QEMU has no board for the target '{}'; compile for cortex-m4, cortex-m7 or cortex-m55",
          target().name);
  const QemuBoard& board = *target().qemu;
  for (const char* tool : {compiler, emulator})
    require(is_on_path(tool), "`{}` is not on the PATH; to get it: {}", tool, install);
  for (const char* file :
       {"inference.h", "inference.cpp", "cortexm_runtime.h", "cortexm_runtime.cpp"}) {
    require(exists(sources_ / file), "'{}' is missing; compile the model again",
            (sources / file).string());
  }
  const cortex_m::Footprint size = footprint_of(this->plan());
  constexpr Index stack_room = 64 << 10;
  require(
      size.ram() + stack_room <= most_ram && size.flash() <= most_constants,
      "the model needs {} bytes of RAM and {} of flash, but QEMU's {} has {} and {}; emulate it "
      "without --device",
      size.ram(), size.flash(), board.machine, most_ram - stack_room, most_constants);
  write_file(folder_.path() / "firmware.cpp", firmware_source(this->plan(), board));
  write_file(folder_.path() / "profile.h", profile_header(board));
  write_file(folder_.path() / "board.ld", linker_script(board));
  build("plain.elf", false);
}

void QemuModel::build(const std::string& program, bool profiles) const {
  Strings command =
      words_of(format("{} {} -O2 -fno-exceptions -nostdlib", compiler, target().flags));
  const std::filesystem::path& here = folder_.path();
  if (profiles) command.insert(command.end(), {"-include", here / "profile.h"});
  command.insert(command.end(), {"-I", sources_, "-T", here / "board.ld", "-o", here / program,
                                 here / "firmware.cpp", sources_ / "inference.cpp",
                                 sources_ / "cortexm_runtime.cpp"});
  try {
    output_of(command, "", patience);
  } catch (const Error& error) {
    fail(
        "cannot build '{}': {}\nIf its files were edited, compile the model again. The tools "
        "come from: {}",
        sources_.string(), error.what(), install);
  }
}

std::string QemuModel::run_program(const std::string& program, const std::string& inputs) const {
  Strings command = words_of(
      format("{} -M {} -display none -monitor none -serial none -nic none -semihosting-config "
             "enable=on,target=native -icount shift=7,sleep=off -kernel",
             emulator, target().qemu->machine));
  command.push_back(folder_.path() / program);
  Index macs = 0;
  for (const cortex_m::Call& call : plan().calls) macs += call.macs;
  std::string bytes = output_of(command, inputs, patience + std::chrono::seconds(macs / 1'000'000));
  check_status(plan(), trailer_of(plan(), bytes).status);
  return bytes;
}

std::string QemuModel::execute(const std::string& inputs) const {
  return run_program("plain.elf", inputs).substr(0, output_bytes(plan()));
}

Measurement QemuModel::measure(std::span<const Tensor> inputs) const {
  const QemuBoard& board = *target().qemu;
  const auto instructions = [&](std::uint32_t from, std::uint32_t to) {
    return static_cast<Index>(std::llround((to - from) / board.ticks));
  };
  const std::string data = encode(inputs);
  const Trailer plain = trailer_of(plan(), run_program("plain.elf", data));
  Measurement result = {board.machine, instructions(plain.start, plain.end), plain.stack_bytes,
                        Index{plain.static_bytes} + plain.stack_bytes, plain.flash_bytes};

  build("profile.elf", true);
  const std::string bytes = run_program("profile.elf", data);
  Index sum = 0;
  std::uint32_t before = trailer_of(plan(), bytes).start;
  for (std::size_t at = output_bytes(plan()) + sizeof(Trailer); at + 4 <= bytes.size(); at += 4) {
    std::uint32_t after = 0;
    std::memcpy(&after, &bytes[at], 4);
    const Index count = instructions(std::exchange(before, after), after);
    result.steps.emplace_back(plan().calls.at(result.steps.size()), count);
    sum += count;
  }
  // The 32-bit counter wraps after about a billion instructions. The sum over the steps tells how
  // many times it did.
  const double period = 0x1p32 / board.ticks;

  result.instructions +=
      std::llround(std::round(static_cast<double>(sum - result.instructions) / period) * period);
  return result;
}

}  // namespace skerry::qemu
