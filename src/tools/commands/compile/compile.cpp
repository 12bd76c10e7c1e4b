#include "tools/commands/compile/compile.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/onnx/onnx.h"
#include "targets/cortex_m/compiler/emit/c_text.h"
#include "targets/cortex_m/compiler/emit/carried_metadata.h"
#include "targets/cortex_m/compiler/emit/sources.h"
#include "targets/cortex_m/compiler/plan/plan_file.h"
#include "tools/commands/common/command_files.h"
#include "tools/commands/common/random_inputs.h"
#include "tools/commands/compile/compile_inputs.h"
#include "tools/commands/compile/firmware_metadata.h"
#include "tools/commands/files/compiled_folder.h"
#include "tools/commands/inspect/describe.h"
#include "tools/commands/quantize/verdict.h"
#include "tools/commands/scoring/scores.h"

namespace skerry {
namespace {

/// The instructions of a multiply-add in the float kernels, which 16 bits use too, to one in int8.
constexpr double float_kernel_cost = 15;

bool chooses_precision(const QuantizeOptions& options) {
  const quantization::Settings& s = options.settings;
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
    if (!node.op.name().ends_with("uantizeLinear")) names.push_back(node.name);
  }
  return names;
}

void require_all_run(const cortex_m::CompiledFirmware& compiled, const Target& target) {
  constexpr std::size_t most_listed = 12;
  std::string lines;
  const std::span all = compiled.refusals;
  for (const auto& [name, op, reason] : all.first(std::min(all.size(), most_listed)))
    lines += format("\n  '{}' ({}): {}", printable(name), printable(op), reason);
  if (all.size() > most_listed) lines += format("\n  and {} more", all.size() - most_listed);
  require(all.empty(),
          "{} cannot run:{}\nExport the model without them, and do their work in your "
          "own code.",
          target.name, lines);
}

void require_no_cap(std::optional<int> max_subgraphs, const Target& target) {
  require(!max_subgraphs, "{} has no accelerator, and so no subgraphs to cap", target.name);
}

cortex_m::CompiledFirmware compile_sources(Model model, const Target& target,
                                           const std::string& name,
                                           const cortex_m::Budget& budget) {
  for (const ValueInfo& input : model.info.inputs) {
    require(!input.sequence && !input.optional, "the input '{}' is no plain tensor",
            printable(input.name));
  }
  return cortex_m::compile(std::move(model), target, name, budget);
}

}  // namespace

CompileResult compile(const CompileOptions& options, Progress& progress) {
  const std::string name = name_for(options);
  require_no_cap(options.max_subgraphs, *options.target);
  check_compiled_folder(options.output, files_read(options));
  Model model = load_model(options.source());
  const std::string source = model.source;
  const bool has_samples = options.feeds || !options.inputs.empty();
  CompileResult result{.path = options.model, .output = options.output};
  const Labels labels = record_labels(options, model.info);
  Tensors sample;
  if (is_quantized(model.graph) || options.keeps_float) {
    const char* why = options.keeps_float ? "stays in float" : "is quantized already";
    require(options.keeps_float || !chooses_precision(options),
            "{} is quantized already, so its bits and layers cannot be chosen; leave that choice "
            "out, or compile the float model",
            source);
    if (has_samples) progress.warn(format("the samples are not used, since the model {}", why));
    if (chooses_precision(options))
      progress.warn(format("the choice of bits and layers has no effect, since the model {}", why));
    record_scaling(options, model.info, progress);
    make_portable(model);
  } else {
    require(has_samples,
            "{} is in float; give --samples to quantize it, or --float to compile it as it is",
            source);
    QuantizeOptions quantizing = options;
    quantizing.settings.constraints.signed_activations = true;
    quantizing.settings.constraints.fallbacks = {{16, float_kernel_cost},
                                                 {quantization::float_bits, float_kernel_cost}};
    quantizing.settings.find_shares = false;
    if (!labels_name_a_truth(options)) quantizing.labels.clear();
    const SampleSet samples = open_samples(model, quantizing, progress);
    auto quantized = quantize_model(std::move(model), samples, quantizing, progress);
    model = std::move(quantized.model);
    if (samples.data->preprocess() == nullptr) record_scaling(options, model.info, progress);
    result.findings = std::move(quantized.findings);
    sample = samples.chosen->read_range(0, 1);
  }

  // What is compiled is the very file that the folder keeps.
  const std::string bytes = onnx_bytes(model);
  model = load_onnx(std::as_bytes(std::span(bytes)));
  result.nodes = node_names(model.graph);
  try {
    fix_inputs(model.info, options.data.shapes, sample);
    result.compiled = compile_sources(std::move(model), *options.target, name, options.budget);
    require_all_run(result.compiled, *options.target);
    require(result.compiled.shortfall.empty(), "{}{}", result.compiled.shortfall,
            widened_text(result.findings));
  } catch (const Error& error) {
    fail("cannot compile {}: {}", source, error.what());
  }
  if (const Index scores = score_count(result.compiled.plan); scores > 0)
    check_labels(labels, options.labels, scores);
  FolderFiles files = {{compiled_model_file, bytes}};
  for (auto& [file, text] : sources_of(result.compiled.plan))
    files["build/" + file] = std::move(text);
  write_json(result, [&](std::string_view text) { files["report.json"] += text; });
  write_compiled_folder(options.output, files_read(options), plan_text(result.compiled.plan), files,
                        progress);
  return result;
}

FitResult inspect_fit(const FitOptions& options) {
  require_no_cap(options.max_subgraphs, *options.target);
  require(options.bits == quantization::Bits::eight,
          "--bits 16 is for an accelerator, and {} is none", options.target->name);
  FitResult result{describe_model(options), options.target};
  std::vector<InputShape> shapes;
  try {
    Model model = load_onnx(options.model);
    shapes = assume_shapes(model.info.inputs, options.shapes);
    const Tensors sample = random_inputs(shapes);
    result.from_made_up_samples = !is_quantized(model.graph);
    if (result.from_made_up_samples) {
      model = quantize_roughly(std::move(model), sample,
                               {.constraints = {.signed_activations = true},
                                .denied_operators = options.denied_operators,
                                .denied_nodes = options.denied_nodes,
                                .threads = options.threads})
                  .model;
    } else {
      make_portable(model);
    }
    fix_inputs(model.info, {}, sample);
    result.compiled = compile_sources(std::move(model), *options.target, "model", options.budget);
  } catch (const Error& error) {
    result.problem = error.what() + assumptions_text(shapes);
  }
  return result;
}

}  // namespace skerry
