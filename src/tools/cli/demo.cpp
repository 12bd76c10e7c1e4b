#include "tools/cli/demo.h"

#include <array>

#include "core/platform/process/process.h"
#include "tools/report/numbers.h"

namespace skerry::cli {
namespace {

constexpr std::array headings = {"Training on Fashion-MNIST, Zalando's pictures of clothes",
                                 "Quantizing to int8",
                                 "Compiling for a Cortex-M4, and emulating that on the host",
                                 "Building the firmware, and running it under QEMU"};

class Narrator final : public DemoProgress {
 public:
  Narrator(Console& console, Index epochs) : console_(console), epochs_(std::to_string(epochs)) {}

  void update(std::string_view task, std::int64_t done, std::int64_t total) override {
    console_.update(format("    {}", task), done, total);
  }
  void warn(std::string_view text) override { console_.warn(text); }

  void begin(DemoStage::Kind stage) override {
    const int i = static_cast<int>(stage);
    say(format("{}/{} {}", i + 1, headings.size(), headings[i]), Tone::strong);
  }

  void finish_epoch(Index number, const training::Epoch& epoch) override {
    say(format("    Epoch {:{}} of {}   loss {:.3f}   test accuracy {:>6}   {:4.1f} s", number,
               epochs_.size(), epochs_, epoch.train_loss,
               percent_text(epoch.test_accuracy.value_or(0), 2), epoch.train_seconds),
        Tone::faint);
  }

  void finish(const DemoStage& stage) override {
    const StageTexts texts = texts_of(stage);
    say(format("    {} of {} images; {}; {}", texts.accuracy, grouped_text(stage.samples),
               texts.size, texts.speed));
  }

  void say(std::string_view line, Tone tone = Tone::plain) { console_.narrate(line, tone); }

 private:
  Console& console_;
  std::string epochs_;
};

}  // namespace

DemoResult narrate_demo(const DemoOptions& options, Console& console) {
  Narrator narrator(console, options.epochs);
  DemoResult result;
  stop_gently([&] { result = demo(options, narrator); });
  narrator.say("");
  return result;
}

}  // namespace skerry::cli
