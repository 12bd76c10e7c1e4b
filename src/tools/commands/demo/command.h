#pragma once

#include <filesystem>

#include "core/base/progress.h"
#include "tools/commands/bench/command.h"
#include "tools/commands/common/options.h"
#include "tools/commands/compile/target_report.h"
#include "tools/commands/train/command.h"

namespace skerry {

struct DemoOptions : DisplayOptions {
  std::filesystem::path data = "/usr/share/datasets/fashion-mnist";  ///< Where Debian puts it
  std::filesystem::path output = "skerry-demo";
  Index epochs = 6;
  int threads = 0;  ///< 0: one for each usable core
};

Schema schema_of(DemoOptions& options);

/// The network in one of its four forms, as measured on test images.
struct DemoStage {
  enum class Kind { float32, int8, emulated, qemu };

  Kind kind = Kind::float32;
  Index samples = 0;
  Index top1 = 0;                      ///< Those that it got right
  Index bytes = 0;                     ///< Of the ONNX file; with `ram_bytes`, of flash
  std::optional<Index> ram_bytes;      ///< Once it is compiled
  std::optional<double> host_seconds;  ///< The median for one image, on one thread
  std::optional<Index> instructions;   ///< For one image under QEMU, in place of a time

  double accuracy() const { return static_cast<double>(top1) / static_cast<double>(samples); }
};

/// A test image, and what the firmware under QEMU made of it.
struct DemoPicture {
  Tensor pixels;  ///< From 0 to 1. The last two axes are the height and the width
  std::string truth;
  std::string answer;
  double probability = 0;  ///< Of the answer
};

struct DemoResult {
  std::filesystem::path output;  ///< The folder
  std::filesystem::path report;
  std::vector<DemoStage> stages;  ///< One of each kind, in their order

  TrainResult training;
  Budget budget;
  QemuResult qemu;
  std::vector<DemoPicture> pictures;  ///< One for each sample of QEMU's stage
  Index same_as_emulated = 0;         ///< Of those, how many gave the emulation's bits

  /// The command lines that repeat the work in `output`, without the leading `skerry`. A flag and
  /// its value are one element, and none needs quotes.
  std::vector<Strings> commands;
};

void write_text(const DemoResult& result, const Style& style, Sink out);
void write_json(const DemoResult& result, Sink out);
void write_page(const DemoResult& result, Page& page);

// What text and pages have in common.

struct StageTexts {
  std::string name;
  std::string accuracy;
  std::string size;
  std::string speed;
};
StageTexts texts_of(const DemoStage& stage);

/// For a shell. Lines are continued so that they fit in `columns`.
std::string commands_text(const std::vector<Strings>& commands, int columns);

/// Whether QEMU's outputs were the emulation's.
std::string agreement_text(const DemoResult& result);

inline constexpr const char* demo_speed_remark =
    "Speeds are for one image. Times are the host's, on one thread, and say nothing of a "
    "Cortex-M4's. QEMU is an emulator: it counts instructions, not cycles.";
inline constexpr const char* demo_commands_remark =
    "`eval` and `bench` take trained/model.onnx and int8.onnx too.";

/// Receives the lines that tell of each stage of the demo, as it goes.
using Narrate = FunctionRef<void(std::string_view, Tone)>;

/// Trains a classifier on Fashion-MNIST, quantizes it, compiles it for a Cortex-M4, runs it under
/// QEMU, and writes a page on all that. Throws before any work if the data or a tool is missing.
DemoResult demo(const DemoOptions& options, Progress& progress, Narrate narrate);

}  // namespace skerry
