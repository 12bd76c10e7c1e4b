#include "tools/commands/quantize/command.h"

#include <algorithm>
#include <set>

#include "core/graph/graph.h"
#include "core/graph/order.h"
#include "core/ops/registry.h"
#include "core/runtime/inputs.h"
#include "quantize/model/roles.h"
#include "quantize/model/selection.h"
#include "tools/commands/files/output_folder.h"

namespace skerry {
namespace {

/// Adds half of the range to each number.
template <class Signed, class Unsigned = std::make_unsigned_t<Signed>>
Tensor shifted(const Tensor& tensor) {
  constexpr int half = 1 << (8 * sizeof(Signed) - 1);
  const auto shift = [](Signed number) { return static_cast<Unsigned>(number + half); };
  return Tensor::of(tensor.shape(), mapped(tensor.values<Signed>(), shift));
}

/// Stores the weights of a QDQ graph's layers as unsigned integers around the middle of their
/// range, which changes no result. ONNX Runtime then multiplies by a kernel that cannot saturate
/// on a CPU without VNNI.
void make_weights_unsigned(Graph& graph) {
  std::set<ValueId> weights;
  for (const Node& node : graph.nodes) {
    if (quantization::role_of(node.op).kind == quantization::Kind::layer)
      weights.insert(node.input(1));
  }
  for (Node& node : graph.nodes) {
    if (node.op != Op::DequantizeLinear || !weights.contains(node.output())) continue;
    const Value& steps = graph.values[node.input(0)];
    const DType dtype = steps.type.dtype;
    if (steps.role != Role::constant || (dtype != DType::i8 && dtype != DType::i16)) continue;
    for (const int i : {0, 2}) {
      const Value& old = graph.values[node.inputs.at(i)];
      node.inputs[i] = graph.add_constant(
          dtype == DType::i8 ? shifted<std::int8_t>(old.data) : shifted<std::int16_t>(old.data),
          old.name);
    }
  }
  prune(graph);
}

/// Leaves `model` portable, since that decides which nodes there are.
Strings nodes_other_than(const Strings& wanted, Model& model) {
  const quantization::OriginalNames original(model.graph);
  make_portable(model);
  const std::vector<bool> is_wanted =
      quantization::named_nodes(model.graph, original, wanted, quantization::Folded::passed_over);
  Strings others;
  for (const Node& node : model.graph.nodes) {
    if (node.output() != no_value && !is_wanted[node.output()]) others.push_back(node.name);
  }
  return others;
}

quantization::QuantizerConfig settings_of(const QuantizeOptions& options, bool has_truth,
                                          Progress& progress) {
  quantization::QuantizerConfig settings = options.settings;
  settings.threads = options.threads;
  if (const auto& operators = settings.constraints.operators) {
    for (const auto& [op, widths] : *operators) ops::require_operator(op.text());
  }
  if (settings.accuracy_level == 0 && settings.iterations.value_or(0) > 0)
    progress.warn("the iterations have no effect: biases are corrected only at accuracy level 1");
  if (settings.bits == quantization::Bits::mixed && !settings.min_snr_db &&
      !settings.max_accuracy_loss) {
    if (has_truth) {
      settings.max_accuracy_loss = QuantizeOptions::default_accuracy_loss;
      progress.note(format("the goal is to lose at most {}% of accuracy",
                           100 * QuantizeOptions::default_accuracy_loss));
    } else {
      settings.min_snr_db = QuantizeOptions::default_snr_db;
      progress.note(
          format("the goal is a signal to noise of {} dB", QuantizeOptions::default_snr_db));
    }
  }
  return settings;
}

/// Gives the findings the model's names for its outputs. The graph's own names may differ, because
/// Identity nodes were removed.
void name_outputs(const ModelInfo& model, quantization::Findings& findings) {
  std::vector<ValueInfo> floats = model.outputs;
  std::erase_if(floats, [](const ValueInfo& v) { return v.dtype != DType::f32 || v.sequence; });
  if (findings.outputs.size() != floats.size()) return;
  const std::string checked = findings.check.tensor;
  for (std::size_t i = 0; i < floats.size(); ++i) {
    if (findings.outputs[i].name == checked) findings.check.tensor = floats[i].name;
    findings.outputs[i].name = floats[i].name;
  }
}

}  // namespace

quantization::Quantized quantize_model(Model model, const SampleSet& samples,
                                       const QuantizeOptions& options, Progress& progress) {
  const ModelInfo info = model.info;
  quantization::QuantizerConfig settings = settings_of(options, !samples.truth.empty(), progress);
  if (!options.only_nodes.empty()) {
    std::ranges::move(nodes_other_than(options.only_nodes, model),
                      std::back_inserter(settings.denied_nodes));
  }
  const double float_accuracy = samples.map_accuracy ? samples.map_accuracy(model) : 0;
  quantization::Stream stream = {samples.with_state.get()};
  for (const auto& [input, output] : options.state)
    stream.links.emplace_back(input_index(info, input), output_index(info, output));
  auto [quantized, findings, unwidened] = quantization::quantize(
      std::move(model), {*samples.chosen, samples.truth, stream}, settings, progress);
  if (samples.map_accuracy) {
    findings.float_accuracy = float_accuracy;
    findings.quantized_accuracy = samples.map_accuracy(quantized);
  }

  sign(quantized.info);
  if (const Preprocess* preprocess = samples.data->preprocess())
    write_metadata(*preprocess, quantized.info.metadata);
  name_outputs(info, findings);
  return {std::move(quantized), std::move(findings), std::move(unwidened)};
}

QuantizeResult quantize(const QuantizeOptions& given, Progress& progress) {
  QuantizeOptions options = given;
  Model model = load_model(options.source());
  const InputFiles inputs = files_read(options);
  check_output(options.output, inputs);
  const ChosenBackend backend = open_backend(options.backend, progress);
  options.settings.device = backend.device;
  const Index float_bytes = weight_bytes(model.graph);
  const SampleSet samples = open_samples(model, options, progress);
  quantization::Quantized quantized = quantize_model(std::move(model), samples, options, progress);
  if (options.unsigned_weights) make_weights_unsigned(quantized.model.graph);
  save_model(quantized.model, options.output, options.external, inputs);
  return {options.model,
          options.output,
          float_bytes,
          weight_bytes(quantized.model.graph),
          std::move(quantized.findings),
          backend};
}

}  // namespace skerry
