// The commands that Python has as functions, and the parts of them that its other code uses.

#include "module.h"

#include "tools/commands/common/report.h"
#include "tools/commands/compile/command.h"
#include "tools/commands/eval/command.h"
#include "tools/commands/quantize/command.h"
#include "tools/commands/train/command.h"
#include "tools/data/images/preprocessor.h"

namespace skerry::python {
namespace {

nb::object run_command(const nb::bytes& model, bool is_path, nb::handle name, const nb::dict& given,
                       nb::handle feeds, nb::handle sink) {
  std::string json;
  const auto run = [&]<class Options>(const auto& command, Options options) {
    Lenders lenders;
    if (is_path) options.model = path_from_python(model);
    options.model_bytes = std::as_bytes(std::span(model.c_str(), model.size()));
    if constexpr (requires { options.feeds; }) {
      if (!feeds.is_none()) options.feeds = feeds_from_python(feeds);
    }
    read_options(given, schema_of(options), lenders);
    PythonProgress progress(sink);
    without_gil([&] {
      perform(command, options, progress).json([&](std::string_view text) { json += text; });
    });
  };
  const std::string command = text_from_python(name, "the command");
  if (command == "quantize") {
    run(quantize, QuantizeOptions());
  } else if (command == "compile") {
    run(compile, CompileOptions());
  } else {
    require(command == "train", "`{}` has no Python function", command);
    run(train, TrainOptions());
  }
  return text_to_python(json);
}

/// `given` are options of `compile`.
nb::dict find_scaling(const nb::bytes& model, const nb::dict& given, nb::handle sink) {
  Lenders lenders;
  CompileOptions options;
  read_options(given, schema_of(options), lenders);
  options.model = path_from_python(model);
  const Index most = options.max_samples.value_or(std::numeric_limits<Index>::max());
  PythonProgress progress(sink);
  std::map<std::string, std::string> flags;
  without_gil(
      [&] { flags = fit_scaling({options, options.truth, options.labels}, most, progress); });
  return dict_of(flags, text_to_python);
}

void write_portable(const nb::bytes& model, bool is_path, const nb::bytes& output, bool optimize,
                    bool external) {
  const ModelSource source = source_of(model, is_path);
  const std::filesystem::path path = text_from_python(output, "the path");
  without_gil([&] {
    save_portable(source, path, optimize,
                  external ? ExternalWeights::always : ExternalWeights::if_needed);
  });
}

}  // namespace

void bind_commands(nb::module_& module) {
  module.def("run_command", run_command, "model"_a, "is_path"_a, "command"_a, "options"_a,
             "feeds"_a.none(), "sink"_a);
  module.def("fit_scaling", find_scaling, "model"_a, "options"_a, "sink"_a);
  module.def("processor_config", [](nb::handle model) {
    return nb::bytes(find_processor_config(path_from_python(model)).c_str());
  });
  module.def("save_portable", write_portable, "model"_a, "is_path"_a, "output"_a, "optimize"_a,
             "external"_a);
}

}  // namespace skerry::python
