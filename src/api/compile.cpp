#include "api/compile.h"

#include <algorithm>
#include <cmath>

#include "api/batches.h"
#include "api/compiled_folder.h"
#include "api/made_up_inputs.h"
#include "base/text.h"
#include "data/parse.h"
#include "formats/onnx.h"
#include "targets/cortex_m/c_text.h"

namespace skerry {
namespace {

bool is_quantized(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [&](const Node& node) {
    // Quantized weights alone leave all arithmetic in float.
    const bool of_weights =
        node.input(0) != no_value && graph.values[node.input(0)].role == Role::constant;
    return (node.op.ends_with("uantizeLinear") && !of_weights) || node.op.ends_with("Integer") ||
           node.op.find("QLinear") != std::string::npos;
  });
}

bool chooses_precision(const QuantizeOptions& options) {
  const quantization::Settings& s = options.settings;
  return s.bits != quantization::Bits::eight || !s.wide_nodes.empty() ||
         !s.denied_operators.empty() || !s.denied_nodes.empty() || !options.only_nodes.empty();
}

/// An open batch is 1. Other open sizes come from `--shape`, or else from a sample.
void fix_inputs(ModelInfo& info, const std::map<std::string, Shape>& shapes,
                const Tensors& sample) {
  info.inputs = with_shapes(info.inputs, shapes);
  for (std::size_t i = 0; i < info.inputs.size(); ++i) {
    ValueInfo& input = info.inputs[i];
    const std::string name = printable(input.name);
    require(!input.sequence && !input.optional, "the input '{}' is no plain tensor", name);
    if (!sample.empty()) input = value_info(input.name, input.dtype, sample[i].shape());
    for (std::size_t axis = 0; input.shape && axis < input.shape->size(); ++axis) {
      auto& [size, label] = (*input.shape)[axis];
      const bool is_batch = (axis == 0 && input.shape->size() > 1) ||
                            lowercase(label).find("batch") != std::string::npos;
      if (size < 0 && is_batch) size = 1;
    }
    if (input.shape &&
        std::ranges::all_of(*input.shape, [](const Dimension& d) { return d.size >= 0; }))
      continue;
    Strings sizes;
    for (const Dimension& axis : input.shape.value_or(std::vector<Dimension>(4, {-1})))
      sizes.push_back(std::to_string(std::max<Index>(axis.size, 1)));
    fail(
        "the input '{0}' is {1}, but compiled code has fixed sizes; give them, as in --shape "
        "{0}={2}",
        name, type_text(input), join(sizes, "x"));
  }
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
    if (!node.op.ends_with("uantizeLinear")) names.push_back(node.name);
  }
  return names;
}

void require_all_run(const cortex_m::Compiled& compiled, const Target& target) {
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

/// Random samples, which are enough to learn what quantizing makes of a model's structure.
class MadeUpSamples final : public BatchSource {
 public:
  explicit MadeUpSamples(Tensors sample) : sample_(std::move(sample)) {}

  Index size() const override { return 1; }
  Index fixed_batch_size() const override { return 1; }
  Tensors read(std::span<const Index> /*samples*/) const override { return sample_; }

 private:
  Tensors sample_;
};

}  // namespace

CompileResult compile(const CompileOptions& options, Progress& progress) {
  const std::string name = name_for(options);
  check_compiled_folder(options.output);
  Model model = load_model(options.source());
  const std::string source = model.source;
  const bool has_samples = options.feeds || !options.inputs.empty();
  CompileResult result{.path = options.model, .output = options.output};
  Tensors sample;
  if (is_quantized(model.graph) || options.keeps_float) {
    const char* why = options.keeps_float ? "stays in float" : "is quantized already";
    if (has_samples) progress.warn(format("the samples are not used, since the model {}", why));
    if (chooses_precision(options))
      progress.warn(format("the choice of bits and layers has no effect, since the model {}", why));
    if (options.data.preprocess != Preprocess())
      write_metadata(with_metadata(options.data.preprocess, model.info.metadata),
                     model.info.metadata);
    make_portable(model);
  } else {
    require(has_samples,
            "{} is in float; give --samples to quantize it, or --float to compile it as it is",
            source);
    QuantizeOptions quantizing = options;
    quantizing.settings.constraints.signed_activations = true;
    quantizing.settings.find_shares = false;
    QuantizedModel quantized = quantize_model(std::move(model), quantizing, progress);
    model = std::move(quantized.model);
    result.findings = std::move(quantized.findings);
    sample = std::move(quantized.first_sample);
  }

  // What is compiled is the very file that the folder keeps.
  const std::string bytes = onnx_bytes(model);
  model = load_onnx(std::as_bytes(std::span(bytes)));
  result.nodes = node_names(model.graph);
  try {
    fix_inputs(model.info, options.data.shapes, sample);
    result.compiled = cortex_m::compile(std::move(model), *options.target, name, options.budget);
    require_all_run(result.compiled, *options.target);
    require(result.compiled.shortfall.empty(), "{}", result.compiled.shortfall);
  } catch (const Error& error) {
    fail("cannot compile {}: {}", source, error.what());
  }
  write_compiled_folder(result, bytes, progress);
  return result;
}

FitResult inspect_fit(const FitOptions& options) {
  FitResult result{inspect(options), options.target};
  try {
    Model model = load_onnx(options.model);
    const Tensors sample = random_inputs(assume_shapes(model.info.inputs, options.shapes));
    result.from_made_up_samples = !is_quantized(model.graph);
    if (result.from_made_up_samples) {
      Progress silent;
      const quantization::Settings settings = {
          .constraints = {.signed_activations = true}, .accuracy_level = 0, .find_shares = false};
      model =
          quantization::quantize(std::move(model), {MadeUpSamples(sample)}, settings, silent).model;
    } else {
      make_portable(model);
    }
    fix_inputs(model.info, {}, sample);
    result.compiled = cortex_m::compile(std::move(model), *options.target, "model", options.budget);
  } catch (const Error& error) {
    result.problem = error.what();
  }
  return result;
}

Index parse_bytes(std::string_view flag, std::string_view text) {
  static const std::map<std::string, double> units = {
      {"", 1},         {"b", 1},      {"k", 0x1p10},  {"kb", 0x1p10},
      {"kib", 0x1p10}, {"m", 0x1p20}, {"mb", 0x1p20}, {"mib", 0x1p20}};
  const std::size_t end = std::min(text.find_first_not_of("0123456789."), text.size());
  const std::size_t start = std::min(text.find_first_not_of(' ', end), text.size());
  const auto unit = units.find(lowercase(text.substr(start)));
  const double bytes =
      unit == units.end() ? 0 : parse_number(text.substr(0, end)).value_or(0) * unit->second;
  require(bytes >= 1 && bytes < 0x1p40, "{} needs a size such as 65536, 64K or 1M, but got '{}'",
          flag, text);
  return static_cast<Index>(bytes);
}

}  // namespace skerry
