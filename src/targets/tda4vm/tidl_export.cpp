#include "targets/tda4vm/accelerator.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "core/base/text.h"
#include "core/graph/names.h"
#include "core/onnx/downgrade.h"
#include "core/onnx/writer/writer.h"
#include "targets/offload/units.h"

namespace skerry::tda4vm {
namespace {

/// TI's tools split their lists of names at commas, and have no escapes. So a node that is listed
/// may need a new name in the model that they get.
class NameLists {
 public:
  explicit NameLists(const Model& model) {
    for (const Node& node : model.graph.nodes) names_.reserve(node.name);
    for (const Value& value : model.graph.values) names_.reserve(value.name);
    for (const ValueInfo& output : model.info.outputs) names_.reserve(output.name);
  }

  /// If a list cannot hold `name`, replaces it by a plain one that is unused in the model.
  void make_plain(std::string& name) {
    const std::string shown = printable(name);
    std::string plain = shown;
    std::ranges::replace_if(plain, [](char c) { return c == ',' || c == ' '; }, '_');
    if (plain == name) return;
    name = names_.make(plain);
    renamed_.push_back(format("{} is {}", shown, name));
  }

  bool has_renamed() const { return !renamed_.empty(); }

  /// A paragraph that lists the new names. Empty if there are none.
  std::string note() const {
    if (renamed_.empty()) return "";
    return format(
        "\nTI's lists cannot hold commas, spaces or control characters, so in that model:\n\n  "
        "{}\n",
        join(renamed_, "\n  "));
  }

 private:
  UniqueNames names_;
  Strings renamed_;
};

using offload::VendorExport;
using Names = std::set<std::string>;

/// TI's tools are built on ONNX Runtime 1.15. That reads opset 19, but lacks kernels for most
/// operators that changed in it, such as Reshape and QuantizeLinear.
constexpr int tidl_opset = 18;

constexpr const char* options_file = "tidl_options.json";
constexpr const char* readme_file = "README.txt";
constexpr const char* float_file = "model.float.onnx";

void require_readable(const Graph& graph) {
  for (const Node& node : graph.nodes) {
    const int needed = onnx::lowest_opset(graph, node);
    require(needed <= tidl_opset,
            "{} needs opset {}, but TI's tools are built on ONNX Runtime 1.15, which runs opset {} "
            "at most; export the model with opset {} or without that node, or give --float to "
            "only try the split",
            describe(node), needed, tidl_opset, tidl_opset);
  }
}

/// Finds the 16-bit layers, each by the name of its last node.
struct Widths {
  Names results;
  Names weights;  ///< Layers with 16-bit weights and 8-bit results
  bool has_narrow = false;

  explicit Widths(const VendorExport& split) {
    for (const offload::Subnet& subnet : split.subnets) {
      for (const Layer& layer : subnet.layers) {
        if (layer.nodes.empty() || !layer.out().quant.is_quantized()) continue;
        const bool is_wide = bits_of(layer.out()) == 16;
        has_narrow |= !is_wide;
        if (is_wide || (is_product(layer) && bits_of(layer.in(1)) == 16))
          (is_wide ? results : weights).insert(layer.nodes.back());
      }
    }
  }
};

bool has_only_powers_of_two(const VendorExport& split) {
  const auto is_power = [](float scale) { return scale == std::ldexp(1.0F, std::ilogb(scale)); };
  for (const offload::Subnet& subnet : split.subnets) {
    for (const Layer& layer : subnet.layers) {
      for (const auto* operands : {&layer.inputs, &layer.outputs}) {
        for (const Operand& operand : *operands) {
          if (!std::ranges::all_of(operand.quant.scales, is_power)) return false;
        }
      }
    }
  }
  return !split.subnets.empty();
}

/// The names in the saved file of the nodes that run on the CPU. The writer expands some nodes into
/// several, which must all be listed.
std::string deny_list(Model& model, const Strings& cpu_nodes, NameLists& lists) {
  Names denied(cpu_nodes.begin(), cpu_nodes.end());
  for (Node& node : model.graph.nodes) {
    if (!denied.contains(node.name)) continue;
    lists.make_plain(node.name);
    denied.insert(node.name);
  }
  Graph spelled = model.graph;
  for (const auto& [whole, parts] : onnx::downgrade_to_opset(spelled, onnx_opset(model))) {
    if (denied.contains(whole)) denied.insert(parts.begin(), parts.end());
  }
  Strings names;
  for (const Node& node : spelled.nodes) {
    if (denied.contains(node.name)) names.push_back(node.name);
  }
  return join(names);
}

/// TI's lists of 16-bit layers name each layer by its output. A node that the quantizer added is
/// not in the float model, and is left out.
std::string result_list(Model& model, const Names& nodes, NameLists& lists) {
  Graph& graph = model.graph;
  Strings names;
  for (const Node& node : graph.nodes) {
    if (!nodes.contains(node.name)) continue;
    const auto output = std::ranges::find(graph.outputs, node.output());
    std::string& name = output == graph.outputs.end()
                            ? graph.values[node.output()].name
                            : model.info.outputs[output - graph.outputs.begin()].name;
    lists.make_plain(name);
    names.push_back(name);
  }
  return join(names);
}

std::string readme(bool takes_copy, const NameLists& lists) {
  const std::string model =
      takes_copy
          ? format(
                "The model for that session is {}, run on calibration frames: TI's tools import\n"
                "quantized models only in 8 bits. They pick their own scales, so results will\n"
                "differ from Skerry's.",
                float_file)
          : "The model for that session is ../model.qdq.onnx, which needs no calibration.";
  return format(
      "TI's binary format is closed, so the last step needs TI's tools (edgeai-tidl-tools, with\n"
      "SOC=am68pa). Add tidl_tools_path and artifacts_folder to the options in {}, and\n"
      "give them to a session with TIDLCompilationProvider. That step is untested.\n\n{}\n\n"
      "TI's tools want ONNX's shape inference run on it first. Their scripts do that in place, so\n"
      "give them a copy of the file.\n{}",
      options_file, model, lists.note());
}

offload::VendorFiles export_files(const VendorExport& split) {
  const Widths widths(split);
  // Only opset 21 has other widths than 8 bits. Check the whole graph, since the CPU's part may
  // have them too.
  const bool takes_copy = onnx::lowest_opset(split.model.graph) > tidl_opset;
  Model model = split.model;
  if (takes_copy) model.graph = offload::unrounded(split.source);
  require_readable(model.graph);

  NameLists lists(model);
  const bool is_wide = !widths.results.empty() && !widths.has_narrow;
  nlohmann::ordered_json options;
  options["tensor_bits"] = is_wide ? 16 : 8;
  options["max_num_subgraphs"] = split.max_subgraphs;
  options["deny_list:layer_name"] = deny_list(model, split.cpu_nodes, lists);
  options["advanced_options:prequantized_model"] = takes_copy ? 0 : 1;
  options["advanced_options:quantization_scale_type"] = has_only_powers_of_two(split) ? 1 : 0;
  options["advanced_options:output_feature_16bit_names_list"] =
      is_wide ? "" : result_list(model, widths.results, lists);
  options["advanced_options:params_16bit_names_list"] = result_list(model, widths.weights, lists);

  offload::VendorFiles exported;
  exported.files[options_file] =
      options.dump(2, ' ', true, nlohmann::json::error_handler_t::replace) + "\n";
  exported.files[readme_file] = readme(takes_copy, lists);
  if (takes_copy) {
    exported.files[float_file] = onnx_bytes(model);
    exported.remark = format(
        "TI's tools import quantized models only in 8 bits, so they take a float copy, build/{}, "
        "and pick their own scales: the accuracy shown here is of Skerry's scales, not theirs.",
        float_file);
  } else if (lists.has_renamed()) {
    exported.model = onnx_bytes(model);
  }
  return exported;
}

}  // namespace

const offload::VendorTools& vendor_tools() {
  static const offload::VendorTools tidl = {.newest_opset = tidl_opset,
                                            .require_readable = require_readable,
                                            .files = {options_file, readme_file, float_file},
                                            .export_files = export_files};
  return tidl;
}

}  // namespace skerry::tda4vm
