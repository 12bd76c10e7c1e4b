#include "train.h"

#include "jobs.h"
#include "tools/commands/train/command.h"

namespace skerry::python {
namespace {

using namespace nb::literals;

/// skerry/_train.py has checked the types in `given`.
nb::object train_model(const nb::bytes& model, bool is_path, const nb::dict& given,
                       nb::handle sink) {
  TrainOptions options;
  read_model_options(given, options);
  if (is_path) options.model = path_from_python(model);
  options.model_bytes = std::as_bytes(std::span(model.c_str(), model.size()));
  options.truth = path_from_python(given["truth"]);
  options.test_inputs = texts_from_python(given["test_inputs"]);
  options.test_truth = path_from_python(given["test_truth"]);
  options.config = path_from_python(given["config"]);
  options.labels = path_from_python(given["labels"]);
  options.freeze = texts_from_python(given["freeze"]);
  options.only = texts_from_python(given["only"]);
  options.output = path_from_python(given["output"]);
  for (const auto [name, text] : nb::cast<nb::dict>(given["flags"]))
    options.set(text_from_python(name, "a flag"), text_from_python(text, "a flag"));
  return run_job(train, options, path_from_python(given["report"]), sink);
}

}  // namespace

void bind_train(nb::module_& module) {
  module.def("train", train_model, "model"_a, "is_path"_a, "options"_a, "sink"_a);
}

}  // namespace skerry::python
