// The public `train` of include/skerry/train.h.

#include "core/graph/cache_memory.h"
#include "skerry/train.h"
#include "tools/commands/train/command.h"

namespace skerry {
namespace {

namespace fs = std::filesystem;

class Callbacks final : public Progress {
 public:
  explicit Callbacks(const TrainingOptions& options) : options_(options) {}

  void update(std::string_view task, std::int64_t done, std::int64_t total) override {
    if (options_.on_progress) options_.on_progress(task, done, total);
  }
  void note(std::string_view text) override {
    if (options_.on_message) options_.on_message(text, false);
  }
  void warn(std::string_view text) override {
    if (options_.on_message) options_.on_message(text, true);
  }

 private:
  const TrainingOptions& options_;
};

/// `name` is what messages call a tensor.
DataPath data_path(const TrainingArray& array, const std::string& name) {
  if (const auto* path = std::get_if<fs::path>(&array)) return {*path};
  require(std::get<Tensor>(array).has_value(), "the tensor for {} has no value", name);
  return {name, dense(std::get<Tensor>(array))};
}

void take_data(const TrainingData& data, std::string_view name, DataPaths& inputs,
               DataPath& truth) {
  for (const TrainingArray& array : data.inputs)
    inputs.push_back(data_path(array, format("{}.inputs[{}]", name, inputs.size())));
  truth = data_path(data.truth, format("{}.truth", name));
}

void set_flag(Schema& schema, const std::string& name, const std::string& text) {
  Option& option = schema.at(name, Spelling::key);
  const Field& field = option.field;
  // The data and the output are arguments, and this function prints nothing and writes no page.
  require(option.has_keyword() && !option.is_operand() && !field.data && !field.is_written(),
          "'{}' cannot be among the flags; leave it out", name);
  std::vector<OptionValue> values;
  for (const std::string_view part :
       field.kind == Field::Kind::mapping ? split(text, " ") : std::vector<std::string_view>{text})
    values.push_back({std::string(part)});
  option.set(values, Spelling::key);
}

}  // namespace

std::vector<TrainingEpoch> train(const fs::path& model, const fs::path& output,
                                 const TrainingOptions& options) {
  require(!model.empty() && !output.empty(),
          "training needs the path of a model, and a folder for its results");
  TrainOptions all;
  all.model = model;
  all.output = output;
  take_data(options.data, "data", all.inputs, all.truth);
  take_data(options.test_data, "test_data", all.test_inputs, all.test_truth);
  Schema schema = schema_of(all);
  for (const auto& [name, text] : options.flags) set_flag(schema, name, text);
  schema.finish();
  Callbacks progress(options);
  return mapped(train(all, progress).epochs, [](const training::Epoch& e) -> TrainingEpoch {
    return {e.train_loss, e.train_accuracy, e.test_loss, e.test_accuracy, e.train_seconds};
  });
}

}  // namespace skerry
