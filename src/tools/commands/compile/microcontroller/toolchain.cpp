// Compiles a whole model to C for a Cortex-M, or for any other CPU.

#include <algorithm>

#include "core/base/text.h"
#include "core/onnx/onnx.h"
#include "targets/cortex_m/compiler/emit/sources.h"
#include "targets/cortex_m/compiler/plan/plan.h"
#include "tools/commands/compile/microcontroller/metadata.h"
#include "tools/commands/compile/microcontroller/report.h"
#include "tools/commands/compile/toolchain.h"
#include "tools/commands/quantize/command.h"
#include "tools/commands/scoring/scores.h"
#include "tools/data/files/listing.h"
#include "tools/data/images/preprocessor.h"
#include "tools/data/truth/labels.h"

namespace skerry {
namespace {

bool has_class_folders(const DataPath& samples) {
  if (samples.is_array()) return false;
  const std::string& argument = samples.text;
  const std::string path =
      names_source(argument) ? argument : argument.substr(argument.find('=') + 1);
  Strings notes;
  return names_source(path) && !list_sources({path}, notes).front().class_folder.empty();
}

/// Records and returns the labels of `--labels`, which may be none.
Labels record_labels(const QuantizeOptions& options, ModelInfo& info) {
  Labels labels = read_labels(options.labels);
  if (!labels.empty()) write_metadata(labels, info.metadata);
  return labels;
}

/// Whether the quantizer should read `--labels` too, for the classes of the samples.
bool labels_name_a_truth(const QuantizeOptions& options) {
  // A pipe cannot be read twice. The quantizer then finds the labels in the metadata.
  return is_regular_file(status_of(options.labels)) &&
         (!options.truth.empty() || std::ranges::any_of(options.inputs, has_class_folders));
}

/// Records how pixels are scaled, for a model that was not calibrated on pictures. The flags take
/// precedence, then the metadata, and then a `preprocessor_config.json`.
void record_scaling(const QuantizeOptions& options, ModelInfo& info, Progress& progress) {
  keep_preprocessing(options, info);
  const auto input = std::ranges::find_if(info.inputs, takes_images);
  const std::filesystem::path config = find_processor_config(options.model);
  if (config.empty() || input == info.inputs.end()) return;
  const Preprocess stated = with_metadata(options.data.preprocess, info.metadata);
  if (stated.has_scaling() || stated.standalone) return;
  try {
    std::optional<Preprocess> configured = read_processor_config(config, *input);
    if (!configured) return;
    configured->override_with(stated);
    write_metadata(*configured, info.metadata);
  } catch (const Error& error) {
    // The rest of the generated code works without it.
    progress.note(format("the code has no function for pixels: {}", error.what()));
  }
}

using cortex_m::CompiledFirmware;

/// How many times more instructions a multiply-add takes in the float kernels than in int8. Layers
/// of 16 bits use the float kernels too.
constexpr double float_kernel_cost = 15;

bool chooses_precision(const QuantizeOptions& options) {
  const quantization::QuantizerConfig& s = options.settings;
  return s.asks_for_16_bits() || !s.denied_operators.empty() || !s.denied_nodes.empty() ||
         !options.only_nodes.empty();
}

std::string name_for(const CompileOptions& options) {
  const std::string file = options.model.filename();
  const std::string name = cortex_m::identifier_from(
      options.name.empty() ? lowercase(file.substr(0, file.find('.'))) : options.name);
  require(
      options.name.empty() || name == options.name,
      "the name '{}' is no C identifier; use letters, digits and single underscores, as in '{}'",
      printable(options.name), name.empty() ? "model" : name);
  return name.empty() ? "model" : name;
}

Strings node_names(const Graph& graph) {
  Strings names;
  for (const Node& node : graph.nodes) {
    if (!converts_quantization(node)) names.push_back(node.name);
  }
  return names;
}

void require_all_run(std::span<const UnsupportedNode> nodes, const Target& target) {
  std::string lines;
  for (const auto& [name, op, reason] : nodes.first(std::min(nodes.size(), most_listed_nodes)))
    lines += format("\n  '{}' ({}): {}", printable(name), printable(op), reason);
  if (nodes.size() > most_listed_nodes)
    lines += format("\n  and {} more", nodes.size() - most_listed_nodes);
  require(nodes.empty(),
          "{} cannot run:{}\nExport the model without them, and do their work in your own code.",
          target.name, lines);
}

void require_no_cap(const CompileOptions& options) {
  require(!options.max_subgraphs, "{} has no accelerator, and so no subgraphs to cap",
          options.target->name);
}

CompiledFirmware compile_firmware(Model model, const Tensors& sample, const std::string& name,
                                  const CompileOptions& options) {
  fix_inputs(model.info, options.data.shapes, sample);
  const ModelInfo info = model.info;
  for (const ValueInfo& input : info.inputs) {
    require(!input.sequence && !input.optional, "the input '{}' is no plain tensor",
            printable(input.name));
  }
  return cortex_m::compile(std::move(model), *options.target, name, options.budget,
                           [&](cortex_m::FirmwarePlan& plan) { read_metadata(info, plan); });
}

/// For a model that is quantized already, or that is to stay in float.
void keep_precision(Model& model, bool has_samples, const CompileOptions& options,
                    Progress& progress) {
  const char* why = options.keeps_float ? "stays in float" : "is quantized already";
  require(options.keeps_float || !chooses_precision(options),
          "{} is quantized already, so its bits and layers cannot be chosen; leave that choice "
          "out, or compile the float model",
          model.source);
  if (has_samples) progress.warn(format("the samples are not used, since the model {}", why));
  if (chooses_precision(options))
    progress.warn(format("the choice of bits and layers has no effect, since the model {}", why));
  record_scaling(options, model.info, progress);
  make_portable(model);
}

/// Quantizes the model in place, and returns its first sample.
Tensors quantize_for_firmware(Model& model, QuantizeOptions options, CompileResult& result,
                              Progress& progress) {
  quantization::Constraints& constraints = options.settings.constraints;
  constraints.signed_activations = true;
  constraints.fallbacks = {{16, float_kernel_cost}, {quantization::float_bits, float_kernel_cost}};
  options.settings.find_shares = false;
  if (!labels_name_a_truth(options)) options.labels.clear();
  const SampleSet samples = open_samples(model, options, progress);
  auto quantized = quantize_model(std::move(model), samples, options, progress);
  model = std::move(quantized.model);
  if (samples.data->preprocess() == nullptr) record_scaling(options, model.info, progress);
  result.findings = std::move(quantized.findings);
  return samples.chosen->read_range(0, 1);
}

FolderFiles compile_to_c(Model model, const CompileOptions& options, CompileResult& result,
                         Progress& progress) {
  const std::string name = name_for(options);
  const std::string source = model.source;
  require_no_cap(options);
  const Labels labels = record_labels(options, model.info);
  const bool has_samples = check_samples(model, options, "compile it as it is");
  Tensors sample;
  if (is_quantized(model.graph) || options.keeps_float) {
    keep_precision(model, has_samples, options, progress);
  } else {
    sample = quantize_for_firmware(model, options, result, progress);
  }

  // Compile the very file that the folder keeps, so that the two cannot differ.
  FolderFiles files = {{compiled_model_file, onnx_bytes(model)}};
  model = load_onnx(std::as_bytes(std::span(files[compiled_model_file])));
  const Strings nodes = node_names(model.graph);
  CompiledFirmware firmware;
  try {
    firmware = compile_firmware(std::move(model), sample, name, options);
    require_all_run(firmware.refusals, *options.target);
    require(firmware.shortfall.empty(), "{}{}", firmware.shortfall, widened_text(result.findings));
  } catch (const Error& error) {
    fail("cannot compile {}: {}", source, error.what());
  }
  if (const Index scores = score_count(firmware.plan); scores > 0)
    check_labels(labels, options.labels, scores);

  files[plan_file] = plan_text(firmware.plan);
  for (auto& [file, text] : sources_of(firmware.plan)) files["build/" + file] = std::move(text);
  result.report = firmware_report(firmware, FirmwareListing::ports);
  result.report.json["name"] = name;
  result.report.json["subgraphs"].push_back({{"device", options.target->name}, {"nodes", nodes}});
  return files;
}

TargetFit fit_firmware(Model model, const std::vector<InputShape>& shapes,
                       const CompileOptions& options, Progress& /*progress*/) {
  require_no_cap(options);
  require(options.settings.bits == quantization::Bits::eight,
          "--bits 16 is for an accelerator, and {} is none", options.target->name);
  TargetFit fit{.from_random_samples = !is_quantized(model.graph)};
  try {
    const Tensors sample = random_inputs(shapes);
    if (fit.from_random_samples) {
      auto settings = options.settings;
      settings.constraints.signed_activations = true;
      model = quantize_roughly(std::move(model), sample, settings).model;
    } else {
      make_portable(model);
    }
    const CompiledFirmware firmware = compile_firmware(std::move(model), sample, "model", options);
    fit.unsupported = firmware.refusals;
    fit.problem = firmware.shortfall;
    if (fit.unsupported.empty()) fit.report = firmware_report(firmware, FirmwareListing::steps);
  } catch (const Error& error) {
    fit.problem = error.what() + assumptions_text(shapes);
  }
  return fit;
}

std::optional<EmulationProfile> profile_firmware(const CompiledModel& /*model*/,
                                                 const Tensors& /*inputs*/, Index /*runs*/,
                                                 bool /*lists_layers*/, Progress& progress) {
  progress.note(
      "These are the emulation's times on this machine, and say nothing of the target's. "
      "--device qemu counts its instructions, for each layer");
  return std::nullopt;
}

}  // namespace

const Toolchain microcontroller_toolchain = {compile_to_c, fit_firmware, profile_firmware};

}  // namespace skerry
