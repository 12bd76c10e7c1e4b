#include "core/onnx/origins.h"

#include <algorithm>
#include <ranges>

#include "core/base/text.h"
#include "core/onnx/protobuf.h"
#include "core/platform/files/blob.h"

namespace skerry {
namespace {

using onnx::all_of_field, onnx::field_of;
using Views = std::vector<std::string_view>;

constexpr std::string_view signature_key = "pkg.torch.export.ExportedProgram.graph_signature";
constexpr std::string_view kind_key = "pkg.torch.export.graph_signature.InputSpec.kind";
constexpr std::string_view folded_key = "pkg.onnxscript.optimizer.folded_from";
constexpr std::string_view call_key = "pkg.torch.onnx.fx_node";
constexpr const char* learned_key = "skerry.learned_constants";
constexpr const char* fixed_key = "skerry.fixed_constants";

/// The entry `key` of the metadata that a message has in that field. Empty if there is none.
std::string_view entry_of(std::string_view message, int field, std::string_view key) {
  for (const std::string_view entry : all_of_field(message, field)) {
    if (field_of(entry, 1) == key) return field_of(entry, 2);
  }
  return {};
}

Views pieces(std::string_view text, std::string_view separator) {
  Views found;
  for (const auto piece : std::views::split(text, separator))
    found.emplace_back(piece.begin(), piece.end());
  return found;
}

std::string_view up_to(std::string_view text, std::string_view ends) {
  return text.substr(0, text.find_first_of(ends));
}

/// What the TorchScript exporter calls a Constant node's output. Simplifiers make it an initializer
/// and keep the name.
bool is_named_constant(std::string_view name) {
  return name.find("/Constant") != std::string_view::npos && name.ends_with("_output_0");
}

class Reader {
 public:
  Reader(std::string_view graph, const ModelInfo& info) : info_(info) {
    read_signature(entry_of(graph, 16, signature_key));
    read_graph(graph);
  }

  Origins finish() {
    for (const std::string& name : literals_) {
      // A frozen or traced function has all its weights in Constant nodes, or folded from them.
      const bool is_code = info_.producer == "pytorch" || is_named_constant(name);
      if (is_code && has_named_weights_) origins_.constants.emplace(name, Origin::fixed);
      if (has_matrices_) origins_.constants.emplace(name, Origin::literal);
    }
    for (const char* key : {learned_key, fixed_key}) {
      if (!info_.metadata.contains(key)) continue;
      for (const std::string_view name : pieces(info_.metadata.at(key), "\n")) {
        origins_.constants[std::string(name)] =
            key == fixed_key ? Origin::fixed : Origin::from_parameter;
      }
    }
    return std::move(origins_);
  }

 private:
  /// Its lines are such as "p_fc_weight: PARAMETER target='fc.weight'".
  void read_signature(std::string_view signature) {
    for (const std::string_view line : pieces(signature, "\n")) {
      const Views parts = pieces(line, " target='");
      const Views words = parts.size() == 2 ? pieces(parts[0], ": ") : Views();
      if (words.size() != 2) continue;
      const std::string name(up_to(parts[1], "'"));
      origins_.constants[name] = words[1] == "PARAMETER" ? Origin::parameter : Origin::fixed;
      stored_[words[0]] = name;
    }
  }

  void read_graph(std::string_view graph, int depth = 0) {
    for (const std::string_view tensor : all_of_field(graph, 5)) read_initializer(tensor);
    for (const int field : {11, 13}) {
      for (const std::string_view value : all_of_field(graph, field)) read_value(value);
    }
    for (const std::string_view node : all_of_field(graph, 1)) {
      const Views outputs = all_of_field(node, 2);
      if (outputs.empty()) continue;
      if (field_of(node, 4) == "Constant") literals_.emplace_back(outputs[0]);
      read_call(outputs[0], entry_of(node, 9, call_key));
      for (const std::string_view attribute : all_of_field(node, 5)) {
        if (depth < 64) read_graph(field_of(attribute, 6), depth + 1);
      }
    }
  }

  void read_initializer(std::string_view tensor) {
    const std::string_view name = field_of(tensor, 8);
    if (is_named_constant(name)) return void(literals_.emplace_back(name));
    Ints dims;
    bool is_f32 = false;
    for (onnx::Fields f(tensor); const int field = f.next();) {
      if (field == 1) f.append(dims);
      if (field == 2) is_f32 = f.integer() == static_cast<Index>(DType::f32);
    }
    has_matrices_ = has_matrices_ || (is_f32 && dims.size() > 1);
    has_named_weights_ = has_named_weights_ || (is_f32 && name.find('.') != name.npos &&
                                                !name.starts_with('/') && !dims.empty());
  }

  void read_value(std::string_view value) {
    const std::string name(field_of(value, 1));
    const std::string_view kind = entry_of(value, 4, kind_key);
    if (kind == "PARAMETER") origins_.constants[name] = Origin::parameter;
    if (kind == "BUFFER" || kind == "CONSTANT_TENSOR") origins_.constants[name] = Origin::fixed;
    const std::string_view sources = entry_of(value, 4, folded_key);
    if (sources.empty() || stored_.empty()) return;
    const auto is_parameter = [&](std::string_view source) {
      const auto known = stored_.find(source);
      return origins_.of(known != stored_.end() ? known->second : std::string(source)) ==
             Origin::parameter;
    };
    const bool is_learned = std::ranges::any_of(pieces(sources, "'"), is_parameter);
    origins_.constants.emplace(name, is_learned ? Origin::from_parameter : Origin::fixed);
  }

  /// Such as "%y : ... call_function[target=torch.ops.aten.add.Tensor](args = (%x, %p_bias), ...".
  void read_call(std::string_view output, std::string_view text) {
    const Views parts = pieces(text, "[target=");
    if (parts.size() != 2 || stored_.empty()) return;
    TorchCall& call = origins_.calls[std::string(output)] = {std::string(up_to(parts[1], "]"))};
    for (const std::string_view operand : pieces(parts[1], "%") | std::views::drop(1)) {
      const auto known = stored_.find(up_to(operand, ",)]} "));
      if (known == stored_.end()) {
        ++call.computed;
      } else {
        const bool is_parameter = origins_.of(known->second) == Origin::parameter;
        (is_parameter ? call.parameters : call.buffers).push_back(known->second);
      }
    }
  }

  const ModelInfo& info_;
  Origins origins_;
  std::map<std::string_view, std::string> stored_;  // Tensors' names, by their names in calls
  Strings literals_;
  bool has_matrices_ = false;
  bool has_named_weights_ = false;  // As a module's are named: "fc.weight"
};

}  // namespace

Origins read_origins(std::span<const std::byte> file, const ModelInfo& info) {
  try {
    return Reader(field_of(as_text(file), 7), info).finish();
  } catch (const protozero::exception&) {
    fail("the exporter's records in the model are damaged; export or download it again");
  }
}

void write_origins(const std::map<std::string, bool>& is_learned,
                   std::map<std::string, std::string>& metadata) {
  for (const char* key : {learned_key, fixed_key}) {
    Strings names;
    for (const auto& [name, learned] : is_learned) {
      if (learned == (key == learned_key)) names.push_back(name);
    }
    metadata.erase(key);
    if (!names.empty()) metadata[key] = join(names, "\n");
  }
}

}  // namespace skerry
