#include "quantize.h"

#include "jobs.h"
#include "tools/commands/compile/command.h"
#include "tools/commands/quantize/command.h"
#include "tools/data/flag_values.h"

namespace skerry::python {
namespace {

using namespace nb::literals;

void write_portable(const nb::bytes& model, bool is_path, const nb::bytes& output, bool optimize,
                    bool external) {
  const ModelSource source = source_of(model, is_path);
  const std::filesystem::path path = text_from_python(output, "the path");
  without_gil([&] {
    save_portable(source, path, optimize,
                  external ? ExternalWeights::always : ExternalWeights::if_needed);
  });
}

template <class T>
std::optional<T> unless_none(nb::handle value) {
  return value.is_none() ? std::nullopt : std::optional(nb::cast<T>(value));
}

quantization::Constraints constraints_of(const nb::dict& given) {
  quantization::Constraints constraints;
  constraints.signed_activations = nb::cast<bool>(given["signed"]);
  constraints.symmetric_activations = nb::cast<bool>(given["symmetric"]);
  constraints.per_channel_weights = nb::cast<bool>(given["per_channel"]);
  constraints.power_of_two_scales = nb::cast<bool>(given["power_of_two"]);
  constraints.weight_bits = nb::cast<int>(given["weight_bits"]);
  constraints.wide_weight_bits = nb::cast<int>(given["wide_weight_bits"]);
  if (given["operators"].is_none()) return constraints;
  auto& operators = constraints.operators.emplace();
  for (const auto [op, widths] : nb::cast<nb::dict>(given["operators"])) {
    std::vector<int>& list = operators[OpType(text_from_python(op, "each operator"))];
    for (const nb::handle width : widths) list.push_back(nb::cast<int>(width));
  }
  return constraints;
}

quantization::Settings settings_of(const nb::dict& given) {
  quantization::Settings settings;
  settings.constraints = constraints_of(given);
  settings.bits = quantization::bits_named(text_from_python(given["bits"], "bits")).value();
  settings.falls_back_to_float = nb::cast<bool>(given["falls_back_to_float"]);
  settings.accuracy_level = nb::cast<int>(given["accuracy_level"]);
  settings.iterations = unless_none<int>(given["iterations"]);
  settings.wide_nodes = texts_from_python(given["widen"]);
  settings.wide_weight_nodes = texts_from_python(given["widen_weights"]);
  settings.denied_operators = texts_from_python(given["deny"]);
  settings.denied_nodes = texts_from_python(given["deny_nodes"]);
  settings.min_snr_db = unless_none<double>(given["min_snr"]);
  settings.max_accuracy_loss = unless_none<double>(given["max_accuracy_loss"]);
  settings.find_shares = nb::cast<bool>(given["find_shares"]);
  return settings;
}

/// skerry/_quantize.py has checked the types in `given`.
void read_options(const nb::bytes& model, bool is_path, const nb::dict& given,
                  QuantizeOptions& options) {
  read_model_options(given, options);
  if (is_path) options.model = path_from_python(model);
  options.model_bytes = std::as_bytes(std::span(model.c_str(), model.size()));
  const nb::object feeds = given["feeds"];
  if (!feeds.is_none()) options.feeds = feeds_from_python(feeds);
  options.max_samples = unless_none<Index>(given["max_samples"]);
  for (const auto [input, output] : nb::cast<nb::dict>(given["state"]))
    options.state[text_from_python(input, "an input")] = text_from_python(output, "an output");
  options.truth = path_from_python(given["truth"]);
  options.labels = path_from_python(given["labels"]);
  options.class_axis = unless_none<int>(given["class_axis"]);
  options.settings = settings_of(given);
  options.only_nodes = texts_from_python(given["only_nodes"]);
  options.output = path_from_python(given["output"]);
  options.unsigned_weights =
      given.contains("unsigned_weights") && nb::cast<bool>(given["unsigned_weights"]);
  if (nb::cast<bool>(given["external"])) options.external = ExternalWeights::always;
}

nb::object quantize_source(const nb::bytes& model, bool is_path, const nb::dict& given,
                           nb::handle sink) {
  QuantizeOptions options;
  read_options(model, is_path, given, options);
  return run_job(quantize, options, path_from_python(given["report"]), sink);
}

nb::object compile_source(const nb::bytes& model, bool is_path, const nb::dict& given,
                          nb::handle sink) {
  const auto bytes_of = [&](const char* key) -> std::optional<Index> {
    if (given[key].is_none()) return std::nullopt;
    return parse_bytes(key, text_from_python(given[key], key));
  };
  CompileOptions options;
  read_options(model, is_path, given, options);
  options.target = &find_target(text_from_python(given["target"], "the target"));
  options.name = text_from_python(given["name"], "the name");
  options.budget = {bytes_of("ram"), bytes_of("flash")};
  options.keeps_float = nb::cast<bool>(given["float"]);
  options.max_subgraphs = unless_none<int>(given["max_subgraphs"]);
  return run_job(compile, options, path_from_python(given["report"]), sink);
}

}  // namespace

void bind_quantize(nb::module_& module) {
  module.def("quantize", quantize_source, "model"_a, "is_path"_a, "options"_a, "sink"_a);
  module.def("compile", compile_source, "model"_a, "is_path"_a, "options"_a, "sink"_a);
  module.def("save_portable", write_portable, "model"_a, "is_path"_a, "output"_a, "optimize"_a,
             "external"_a);
}

}  // namespace skerry::python
