#include "scaling.h"

#include "jobs.h"
#include "tools/commands/eval/fit_scaling.h"
#include "tools/data/images/processor_config.h"

namespace skerry::python {
namespace {

using namespace nb::literals;

nb::dict fit(const nb::bytes& model, const nb::dict& given, Index most, nb::handle sink) {
  EvalOptions options;
  read_model_options(given, options);
  options.model = path_from_python(model);
  options.truth = path_from_python(given["truth"]);
  options.labels = path_from_python(given["labels"]);
  PythonProgress progress(sink);
  std::map<std::string, std::string> flags;
  without_gil([&] { flags = fit_scaling(options, most, progress); });
  nb::dict result;
  for (const auto& [name, text] : flags) result[text_to_python(name)] = text_to_python(text);
  return result;
}

nb::bytes processor_config(const nb::bytes& model) {
  const std::string path = find_processor_config(path_from_python(model));
  return nb::bytes(path.data(), path.size());
}

}  // namespace

void bind_scaling(nb::module_& module) {
  module.def("fit_scaling", fit, "model"_a, "options"_a, "most"_a, "sink"_a);
  module.def("processor_config", processor_config, "model"_a);
}

}  // namespace skerry::python
