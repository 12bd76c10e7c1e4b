#include "tools/commands/demo/command.h"

#include <algorithm>
#include <cmath>

#include "core/base/convert.h"
#include "core/platform/files/atomic_file.h"
#include "tools/commands/common/command_model.h"
#include "tools/commands/compile/command.h"
#include "tools/commands/demo/folder.h"
#include "tools/commands/eval/command.h"
#include "tools/commands/quantize/command.h"
#include "tools/commands/scoring/scores.h"
#include "tools/data/arrays/array.h"
#include "tools/data/truth/truth.h"
#include "tools/report/numbers.h"

namespace skerry {
namespace {

namespace fs = std::filesystem;
namespace file = demo_file;
using Kind = DemoStage::Kind;

constexpr const char* target_name = "cortex-m4";
constexpr Index ram_kibibytes = 64;
constexpr Index flash_kibibytes = 256;
constexpr Index calibration_samples = 500;
constexpr double bench_seconds = 0.25;

/// QEMU starts anew for each, which takes far longer than the network does.
constexpr Index qemu_samples = 50;

SettingTexts training_flags(const DemoOptions& options) {
  return {{"epochs", std::to_string(options.epochs)},
          {"batch-size", "64"},
          {"lr", "0.01"},
          {"weight-decay", "0.05"},
          {"schedule", "cosine"}};
}

/// The command lines that do the same work as `Stages`.
std::vector<Strings> commands_for(const DemoOptions& options) {
  const auto with = [](std::string_view flag, const auto& value) {
    return format("{} {}", flag, value);
  };
  Strings train = {with("train", file::network),          "--reinit",
                   with("--labels", file::labels),        with("--data", file::train_images),
                   with("--truth", file::train_truth),    with("--test-data", file::test_images),
                   with("--test-truth", file::test_truth)};
  for (const auto& [name, text] : training_flags(options)) train.push_back(with("--" + name, text));
  train.insert(train.end(), {with("-o", file::run), "--overwrite"});
  return {train,
          {with("quantize", file::trained), with("--samples", file::train_images),
           with("--max-samples", calibration_samples), "--signed", with("-o", file::quantized)},
          {with("compile", file::quantized), with("--target", target_name),
           format("--ram {}K", ram_kibibytes), format("--flash {}K", flash_kibibytes),
           with("-o", file::firmware)},
          {with("eval", file::firmware), with("--data", file::test_images),
           with("--truth", file::test_truth)},
          {with("eval", file::firmware), with("--data", file::few_images),
           with("--truth", file::few_truth), "--device qemu"},
          {with("bench", file::firmware), file::few_images, "--device qemu"}};
}

/// Passes on what the commands report, indented below the stage's heading.
class Relay final : public Progress {
 public:
  /// The demo's own lines replace the commands' notes, but the user must see those about their
  /// files.
  enum class Notes { dropped, as_warnings };

  Relay(Progress& outer, Notes notes) : outer_(outer), notes_(notes) {}

  void update(std::string_view task, std::int64_t done, std::int64_t total) override {
    outer_.update(format("    {}", task), done, total);
  }
  void note(std::string_view text) override {
    if (notes_ == Notes::as_warnings) warn(text);
  }
  void warn(std::string_view text) override { outer_.warn(text); }

 private:
  Progress& outer_;
  Notes notes_;
};

std::string epoch_text(const std::vector<training::Epoch>& done, Index epochs) {
  const training::Epoch& last = done.back();
  return format("    Epoch {:{}} of {}   loss {:.3f}   test accuracy {:>6}   {:4.1f} s",
                done.size(), std::to_string(epochs).size(), epochs, last.train_loss,
                percent_text(last.test_accuracy.value_or(0), 2), last.train_seconds);
}

/// Each stage reads the files of those before it in `folder`, and adds to `result`.
struct Stages {
  const DemoOptions& options;
  fs::path folder;
  DemoResult& result;
  Relay progress;
  Narrate narrate;

  DemoStage train() {
    save_onnx(demo_network(), path(file::network));
    auto training = options_for<TrainOptions>(file::network, file::train_images);
    training.truth.text = path(file::train_truth);
    training.test_inputs = {{.text = path(file::test_images)}};
    training.test_truth.text = path(file::test_truth);
    training.labels = path(file::labels);
    training.settings = training_flags(options);
    training.reinit = training.overwrite = true;
    training.output = path(file::run);
    training.after_epoch = [this](const std::vector<training::Epoch>& epochs) {
      narrate(epoch_text(epochs, options.epochs), Tone::faint);
    };
    result.training = skerry::train(training, progress);
    // The report must name the places where the files end up.
    result.training.path = absolute(options.output / file::network);
    result.training.output = absolute(options.output / file::run);
    write_file(training.output / "report.json", json_text(result.training));
    return measure(file::trained);
  }

  DemoStage quantize() {
    auto quantizing = options_for<QuantizeOptions>(file::trained, file::train_images);
    quantizing.max_samples = calibration_samples;
    quantizing.settings.constraints.signed_activations = true;
    quantizing.output = path(file::quantized);
    skerry::quantize(quantizing, progress);
    return measure(file::quantized);
  }

  DemoStage compile() {
    CompileOptions compiling;
    compiling.model = path(file::quantized);
    compiling.target = &find_target(target_name);
    compiling.budget = result.budget = {ram_kibibytes << 10, flash_kibibytes << 10};
    compiling.output = path(file::firmware);
    const TargetReport compiled = skerry::compile(compiling, progress).report;
    DemoStage stage = measure(file::firmware);
    stage.bytes = compiled.flash_bytes;
    stage.ram_bytes = compiled.ram_bytes;
    return stage;
  }

  DemoStage run_on_qemu() {
    const auto emulated = open_model(path(file::firmware), {});
    const auto firmware = open_model(path(file::firmware), {}, Device::qemu);
    const Labels labels = read_labels(path(file::labels));
    // As for the network itself, which takes a batch of any size.
    const auto data = open_inputs(options_for<ModelOptions>(file::trained, file::test_images),
                                  demo_network().info, progress);
    Ints truth = read_truth({path(file::test_truth)}, *data, labels, labels.size());
    DemoStage stage{.samples = std::min(qemu_samples, data->size())};
    truth.resize(stage.samples);
    write_npy(path(file::few_images), data->read_range(0, stage.samples)[0]);
    write_npy(path(file::few_truth), Tensor::of({stage.samples}, truth));

    for (Index i = 0; i < stage.samples; ++i) {
      progress.update("Running", i, stage.samples);
      const Tensors inputs = data->read_range(i, 1);
      const Tensor logits = firmware->run(inputs)[0];
      const Tensor expected = emulated->run(inputs)[0];
      result.same_as_emulated +=
          std::ranges::equal(logits.values<float>(), expected.values<float>()) ? 1 : 0;
      const std::vector<double> scores = to_doubles(logits);
      const Index answer = top_class(scores);
      stage.top1 += answer == truth[i] ? 1 : 0;
      result.pictures.push_back({inputs[0], labels.name(truth[i]), labels.name(answer),
                                 std::exp(scores[answer] - log_sum_exp(scores))});
    }
    progress.update("Running", stage.samples, stage.samples);

    result.qemu =
        bench_on_qemu(options_for<BenchOptions>(file::firmware, file::few_images), progress);
    stage.bytes = result.qemu.flash_bytes;
    stage.ram_bytes = result.qemu.ram_bytes;
    stage.instructions = result.qemu.instructions;
    return stage;
  }

  /// Absolute, so that a folder with '=' in its name does not read as NAME=PATH.
  fs::path path(const char* name) const { return absolute(folder / name); }

  template <class Options>
  Options options_for(const char* model, const char* images) const {
    Options all;
    all.model = path(model);
    all.inputs = {{.text = path(images)}};
    all.data.first_axis_is_samples = true;
    all.threads = options.threads;
    return all;
  }

  /// On the host, with all test images. One at a time is too little work for a second thread.
  DemoStage measure(const char* model) {
    auto evaluating = options_for<EvalOptions>(model, file::test_images);
    evaluating.truth.text = path(file::test_truth);
    auto timing = options_for<BenchOptions>(model, file::test_images);
    timing.seconds = bench_seconds;
    evaluating.threads = timing.threads = 1;
    const EvalResult scores = eval(evaluating, progress);
    return {.samples = scores.samples,
            .top1 = scores.top1,
            .bytes = is_folder(path(model)) ? 0 : static_cast<Index>(file_size(path(model))),
            .host_seconds = time_model(timing, progress).result.median_seconds};
  }
};

}  // namespace

DemoResult demo(const DemoOptions& options, Progress& progress, Narrate narrate) {
  check_demo_needs(options.data);
  const OutputFolder folder = checked_demo_folder(options.output);
  DemoResult result{.output = options.output,
                    .report = options.output / file::report,
                    .commands = commands_for(options)};
  const auto fill = [&](const fs::path& drafts) {
    fill_demo_folder(drafts, options.data, result.commands);
    Stages stages = {options, drafts, result, Relay(progress, Relay::Notes::dropped), narrate};
    const auto go_through = [&](Kind kind, DemoStage (Stages::*work)(), const char* heading) {
      narrate(format("{}/4 {}", result.stages.size() + 1, heading), Tone::strong);
      DemoStage& stage = result.stages.emplace_back((stages.*work)());
      stage.kind = kind;
      const auto [name, accuracy, size, speed] = texts_of(stage);
      narrate(
          format("    {} of {} images; {}; {}", accuracy, grouped_text(stage.samples), size, speed),
          Tone::plain);
    };
    go_through(Kind::float32, &Stages::train,
               "Training on Fashion-MNIST, Zalando's pictures of clothes");
    go_through(Kind::int8, &Stages::quantize, "Quantizing to int8");
    go_through(Kind::emulated, &Stages::compile,
               "Compiling for a Cortex-M4, and emulating that on the host");
    go_through(Kind::qemu, &Stages::run_on_qemu,
               "Building the firmware, and running it under QEMU");

    Page page(drafts / file::report);
    write_page(result, page);
    write_file(page.path(), page.html());
  };
  Relay about_files(progress, Relay::Notes::as_warnings);
  folder.replace(fill, about_files);
  narrate("", Tone::plain);
  return result;
}

}  // namespace skerry
