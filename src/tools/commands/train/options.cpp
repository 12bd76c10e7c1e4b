#include <limits>

#include "tools/commands/train/artifacts/files.h"
#include "tools/commands/train/command.h"
#include "tools/data/vlab/vlab.h"

namespace skerry {
namespace {

Field non_negative(auto& variable) {
  return field::number(variable, "a number of at least 0",
                       [](double x) { return x >= 0 && x <= std::numeric_limits<float>::max(); });
}

/// Checkpoints store each of these under its flag's name, so none of them may be renamed.
void add_settings(Schema& schema, training::LoopSettings& settings) {
  using Optimizer = training::OptimizerSettings::Kind;
  using Schedule = training::LoopSettings::Schedule;
  constexpr Index most = 1'000'000'000;
  training::OptimizerSettings& optimizer = settings.optimizer;
  const auto rate_of = [](Optimizer kind) {
    return training::LoopSettings{.optimizer = {.kind = kind}}.peak_rate();
  };

  schema.add("--epochs N", field::integer(settings.epochs, 1, most), "Passes through the data");
  schema.add("--batch-size N", field::integer(settings.batch_size, 1, most),
             "Samples in a batch, whatever the model was exported for");
  schema.add("--optimizer NAME",
             field::one_of<Optimizer>(optimizer.kind,
                                      {{"adamw", Optimizer::adamw}, {"sgd", Optimizer::sgd}}),
             "adamw or sgd");
  schema.add("--lr RATE", non_negative(settings.rate), "The learning rate",
             {.default_text = format("{} for adamw, {} for sgd", rate_of(Optimizer::adamw),
                                     rate_of(Optimizer::sgd))});
  schema.add("--momentum M",
             field::number(optimizer.momentum, "a number of at least 0 and under 1, such as 0.9",
                           [](double x) { return x >= 0 && x < 1 && static_cast<float>(x) < 1; }),
             "The momentum of sgd");
  schema.add("--weight-decay D", non_negative(optimizer.weight_decay), "The decay of the weights");
  schema.add("--clip NORM", non_negative(optimizer.max_gradient_norm),
             "The largest norm of all gradients together; 0 does not clip");
  schema.add("--accumulate N", field::integer(settings.accumulate, 1, most),
             "Batches to one update");
  schema.add("--schedule NAME",
             field::one_of<Schedule>(settings.schedule, {{"constant", Schedule::constant},
                                                         {"linear", Schedule::linear},
                                                         {"cosine", Schedule::cosine}}),
             "The rate after the warm-up: constant, or linear or cosine down to 0");
  schema.add("--warmup N", field::integer(settings.warmup, 0, most),
             "Updates over which the rate rises from 0");
  schema.add("--seed N",
             field::integer(settings.seed, 0, std::numeric_limits<std::uint32_t>::max()),
             "Seeds the order of samples, Dropout and new weights");
  schema.add("--no-shuffle", field::boolean(settings.shuffle), "Take the samples in their order",
             {.keyword = "shuffle", .is_negated = true});
  schema.add("--checkpoint-seconds S", non_negative(settings.checkpoint_seconds),
             "Between checkpoints within an epoch", {.scope = Scope::no_sweeps});
}

/// The same options, but each is only checked and kept as text. Those that are not given come from
/// the checkpoint or the training artifacts, if there are any.
void add_setting_texts(Schema& schema, SettingTexts& texts) {
  const auto scratch = std::make_shared<training::LoopSettings>();
  const std::size_t first = schema.options.size();
  add_settings(schema, *scratch);
  for (Option& option : std::span(schema.options).subspan(first)) {
    option.field.text = nullptr;
    option.field.store = [&texts, scratch, key = option.name(Spelling::key),
                          check = option.field.store](const OptionValue& value) {
      texts[key] = value.text;
      return check(value);
    };
  }
}

Field loss_choice(std::optional<training::Loss>& loss) {
  using enum training::Loss;
  std::vector<std::pair<std::string, training::Loss>> choices;
  for (const auto each : {cross_entropy, nll, mse, l1, bce})
    choices.emplace_back(name_of(each), each);
  return field::one_of(loss, choices);
}

void add_training_files(Schema& schema, TrainOptions& options) {
  const auto model_files = [&model = options.model] {
    return names_artifacts(model) ? artifact_paths(model) : files_read(model).paths();
  };
  const auto data_files = [&options]() -> Paths {
    const VlabConfig config = read_vlab_config(options.config, options.relocate);
    return {options.config, config.input.train, config.input.test, config.truth.train,
            config.truth.test};
  };
  schema.add("MODEL", field::input_file(options.model),
             "An ONNX file, or a zip or folder of ONNX Runtime's training artifacts",
             {.is_required = true, .files = model_files});
  schema.add("--data PATH...", field::samples(options.inputs), samples_help);
  schema.add("--truth PATH", field::truth(options.truth),
             "Each sample's class, or the output that it should give. A folder of class folders "
             "needs none");
  schema.add("--test-data PATH...", field::samples(options.test_inputs),
             "Measured after each epoch, and not learned from");
  schema.add("--test-truth PATH", field::truth(options.test_truth), "The truth of the test data");
  schema.add("--labels FILE", field::input_file(options.labels),
             "Names of the classes, in the model's order");
  schema.add(
      "--config FILE", field::input_file(options.config),
      "A VLab config.json, which names the data and its truth if MODEL is training artifacts",
      {.files = data_files});
  schema.add("-o,--output DIR", field::output_folder(options.output),
             "For model.onnx, checkpoint and report.json", {.is_required = true});
  schema.add_rule([&options] {
    require(!options.inputs.empty() || !options.config.empty(),
            "--data is required, unless --config names the data");
  });
}

}  // namespace

training::LoopSettings with_texts(training::LoopSettings settings, const SettingTexts& texts) {
  Schema schema;
  add_settings(schema, settings);
  for (const auto& [name, text] : texts) schema.set(name, text);
  return settings;
}

SettingTexts texts_of(training::LoopSettings settings) {
  settings.rate = settings.peak_rate();
  Schema schema;
  add_settings(schema, settings);
  SettingTexts texts;
  for (const Option& option : schema.options)
    texts[option.name(Spelling::key)] = option.field.text();
  return texts;
}

Schema schema_of(TrainOptions& options) {
  Schema schema("train", "Train a model, or some of its layers, on your data", R"(
      skerry train mnist.onnx --data images.idx.gz --truth labels.idx.gz --reinit -o trained
      skerry train resnet18.onnx --data class_folders/ --preprocess imagenet --only layer4 -o pets
      skerry train filter.onnx --data x.npy --truth y.npy --loss l1 -o filter --resume
      skerry train artifacts.zip --config config.json -o trained)");
  add_training_files(schema, options);
  schema.add("--device NAME", device_name(options.board),
             "local, or a board as ssh:[USER@]HOST[:PORT] or by its saved name",
             {.scope = Scope::command_line, .default_text = "local"});
  schema.add("--keep-data", field::boolean(options.keeps_data),
             "Leave the files on the board, to send them only once",
             {.scope = Scope::command_line});
  add_threads(schema, options.threads);
  add_backend(schema, options.backend, Bf16::absent);
  schema.add("--profile", field::boolean(options.profile),
             "Add the time and speed of each kernel of an update, and sums by operator",
             {.scope = Scope::no_sweeps});

  schema.begin_group("What is trained (lists have commas; names may have * and ?)");
  schema.add("--only NAMES", field::names(options.only), "Train just these weights or layers",
             {.default_text = "all", .if_empty = "leaves no weight to train"});
  schema.add("--freeze NAMES", field::names(options.freeze),
             "Leave these weights or layers as they are");
  schema.add("--reinit", field::boolean(options.reinit),
             "Start what is trained from random weights");
  schema.add("--new-head", field::boolean(options.new_head),
             "Replace the last layer by one for the data's classes, as happens anyway if class "
             "folders need it");

  schema.begin_group("How");
  schema.add("--loss NAME", loss_choice(options.loss), "cross-entropy, nll, mse, l1 or bce",
             {.default_text = "chosen from the model and the truth"});
  schema.add("--loss-output NAME", field::text(options.loss_output),
             "The output that the loss reads, if there are several");
  add_class_axis(schema, options);
  add_setting_texts(schema, options.settings);

  schema.begin_group("A folder that holds a run");
  schema.add("--resume", field::boolean(options.resume), "Go on from the folder's checkpoint",
             {.scope = Scope::no_sweeps});
  schema.add("--overwrite", field::boolean(options.overwrite), "Replace the run in the folder",
             {.scope = Scope::no_sweeps});
  schema.begin_group("");
  add_shared_options(schema, options);
  return schema;
}

}  // namespace skerry
