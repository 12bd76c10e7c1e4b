#include "core/onnx/writer/writer.h"

#include <algorithm>

#include "core/graph/names.h"
#include "core/graph/order.h"
#include "core/onnx/downgrade.h"
#include "core/onnx/opsets.h"
#include "core/onnx/protobuf.h"
#include "core/onnx/writer/messages.h"

namespace skerry {
namespace {

using onnx::Message;
using onnx::write_text;

/// Protobuf reads up to 2 GiB. This leaves room for all but the weights.
constexpr Index most_inline_bytes = 2'000'000'000;

template <class Visit>
void for_each_graph(const Graph& graph, const Visit& visit) {
  visit(graph);
  for (const Node& node : graph.nodes) {
    for (const Attribute& attribute : node.attributes) {
      if (const auto* body = std::get_if<Subgraph>(&attribute.value)) for_each_graph(**body, visit);
    }
  }
}

bool fits_one_file(const Graph& graph) { return weight_bytes(graph) <= most_inline_bytes; }

ValueInfo described(std::string name, const Type& type) {
  const bool sequence = type.dtype == DType::sequence;
  const Type tensor = sequence ? item_of(type) : type;
  ValueInfo info{.name = std::move(name), .dtype = tensor.dtype, .sequence = sequence};
  if (!tensor.dims) return info;
  info.shape.emplace();
  for (const Dim size : *tensor.dims) info.shape->push_back({size.value_or(-1)});
  return info;
}

/// The declared type, corrected where inference found another.
ValueInfo reconciled(ValueInfo declared, const Type& type) {
  const ValueInfo found = described({}, type);
  if (found.dtype != DType::undefined) declared.dtype = found.dtype;
  declared.sequence |= found.sequence;
  if (!found.shape) return declared;
  if (!declared.shape || declared.shape->size() != found.shape->size())
    declared.shape = found.shape;
  for (std::size_t axis = 0; axis < found.shape->size(); ++axis) {
    Index& size = (*declared.shape)[axis].size;
    if (size >= 0 && (*found.shape)[axis].size >= 0) size = (*found.shape)[axis].size;
  }
  return declared;
}

/// In ONNX Runtime these compute more, or fail, if they have an output that nothing reads.
bool rejects_unused_outputs(const Node& node) {
  return node.op == Op::Attention || node.op.name().starts_with("com.microsoft.");
}

class Writer {
 public:
  Writer(const Model& model, onnx::ExternalData* external)
      : model_(model), external_(external), opset_(onnx_opset(model)) {
    const ModelInfo& info = model.info;
    require(info.inputs.size() == model.graph.inputs.size() &&
                info.outputs.size() == model.graph.outputs.size(),
            "it declares other inputs or outputs than its graph has");
    for (const ValueInfo& input : info.inputs) values_.claim(input.name);
    for (const ValueInfo& output : info.outputs) values_.claim(output.name);
    for_each_graph(model.graph, [&](const Graph& graph) {
      for (const Value& value : graph.values) values_.reserve(value.name);
      for (const Node& node : graph.nodes) nodes_.reserve(node.name);
    });
  }

  std::string write_model() {
    const ModelInfo& info = model_.info;
    std::string bytes;
    Message message(bytes);
    message.add_int64(1, onnx::ir_version_for(opset_));
    write_text(message, 2, info.producer);
    write_text(message, 3, info.producer_version);
    write_text(message, 4, info.domain);
    if (info.version != 0) message.add_int64(5, info.version);
    write_text(message, 6, info.description);
    {
      Message graph(message, 7);
      write_text(graph, 2, info.graph_name.empty() ? "main" : info.graph_name);
      write_text(graph, 10, info.graph_description);
      write_graph(graph, model_.graph, &info, {});
    }
    domains_[""] = opset_;
    for (const auto& [domain, version] : domains_) {
      Message opset(message, 8);
      opset.add_string(1, domain);
      opset.add_int64(2, version);
    }
    for (const auto& [key, value] : info.metadata) onnx::write_entry(message, 14, key, value);
    return bytes;
  }

 private:
  /// `declared` is null for a subgraph, whose last inputs are the outer values `captures`.
  void write_graph(Message& message, Graph graph, const ModelInfo* declared,
                   std::span<const std::string> captures) {
    graph.updates.clear();
    onnx::downgrade_to_opset(graph, opset_);
    prune(graph);
    Strings names(graph.values.size());

    const std::size_t own = graph.inputs.size() - captures.size();
    for (std::size_t i = 0; i < graph.inputs.size(); ++i) {
      const Value& value = graph.values[graph.inputs[i]];
      if (i >= own) {
        names[graph.inputs[i]] = captures[i - own];
        continue;
      }
      const ValueInfo info = declared != nullptr ? reconciled(declared->inputs[i], value.type)
                                                 : described(name_for(value, "input"), value.type);
      names[graph.inputs[i]] = info.name;
      onnx::write_value_info(message, 11, info);
    }

    std::set<std::string> listed;
    for (std::size_t i = 0; i < graph.outputs.size(); ++i) {
      const ValueId id = graph.outputs[i];
      const Value& value = graph.values[id];
      const ValueInfo info = declared != nullptr ? reconciled(declared->outputs[i], value.type)
                                                 : described(name_for(value, "output"), value.type);
      onnx::write_value_info(message, 12, info);
      if (!listed.insert(info.name).second || names[id] == info.name) continue;
      if (value.role == Role::computed && names[id].empty()) {
        names[id] = info.name;
      } else {
        graph.nodes.push_back(
            {.op = Op::Identity, .inputs = {id}, .outputs = {graph.add_value({})}});
        names.push_back(info.name);
      }
    }

    for (std::size_t id = 0; id < graph.values.size(); ++id) {
      const Value& value = graph.values[id];
      if (value.role != Role::constant && value.role != Role::state) continue;
      names[id] = name_for(value, "constant");
      onnx::write_tensor(message, 5, names[id], value.data, external_);
    }
    const std::vector<int> uses = count_uses(graph);
    for (const Node& node : graph.nodes) {
      const std::string name =
          node.name.empty() ? nodes_.make(node.op.text()) : nodes_.claim(node.name);
      for (const ValueId id : node.outputs) {
        const Value& value = graph.values[id];
        const bool left_out = uses[id] == 0 && value.name.empty() && rejects_unused_outputs(node);
        if (names[id].empty() && !left_out) names[id] = name_for(value, name + "_output");
      }
      write_node(message, node, name, names);
    }
  }

  void write_node(Message& graph, const Node& node, const std::string& name, const Strings& names) {
    require(node.op != Op::Optional || !node.attributes.has("type"),
            "{} names a type, which Skerry does not keep", describe(node));
    Strings inputs;
    for (const ValueId id : node.inputs) inputs.push_back(id == no_value ? "" : names[id]);
    Message message(graph, 1);
    for (int i = 0; i < std::ssize(inputs) - node.captures; ++i) message.add_string(1, inputs[i]);
    for (const ValueId id : node.outputs) message.add_string(2, names[id]);
    write_text(message, 3, name);
    const std::size_t dot = node.op.name().rfind('.');
    write_text(message, 4, node.op.name().substr(dot + 1));
    for (const auto& [key, value] : node.attributes) {
      if (key.starts_with("body.")) continue;  // The loader's own notes
      Message attribute(message, 5);
      write_text(attribute, 1, key);
      if (const auto* body = std::get_if<Subgraph>(&value)) {
        attribute.add_enum(20, 5);
        Message subgraph(attribute, 6);
        write_text(subgraph, 2, key);
        write_graph(subgraph, **body, nullptr, std::span(inputs).last(node.captures));
      } else {
        onnx::write_attribute_value(attribute, value);
      }
    }
    if (!node.scopes.empty()) onnx::write_entry(message, 9, onnx::scopes_key, node.scopes);
    if (dot == std::string::npos) return;
    const std::string domain(node.op.name().substr(0, dot));
    write_text(message, 7, domain);
    domains_[domain] = domain == "com.microsoft" ? 1 : std::max(domains_[domain], node.opset);
  }

  std::string name_for(const Value& value, const std::string& stem) {
    return value.name.empty() ? values_.make(stem) : values_.claim(value.name);
  }

  const Model& model_;
  onnx::ExternalData* external_;
  int opset_;
  std::map<std::string, int> domains_;
  UniqueNames values_;  // Shared by all subgraphs, which may not shadow an outer name
  UniqueNames nodes_;
};

std::string encoded(const Model& model, onnx::ExternalData* external) {
  try {
    require(external != nullptr || fits_one_file(model.graph),
            "it has over 2 GB of weights, so it needs a path, to put them beside it");
    return Writer(model, external).write_model();
  } catch (const Error& error) {
    fail("cannot save {}: {}", model.source, error.what());
  }
}

}  // namespace

bool has_weights_file(const Model& model, ExternalWeights external) {
  return external == ExternalWeights::always || !fits_one_file(model.graph);
}

void save_onnx(const Model& model, const std::filesystem::path& path, ExternalWeights external) {
  AtomicFile file(path);
  if (!has_weights_file(model, external)) {
    file.write(encoded(model, nullptr));
  } else {
    AtomicFile weights(path.string() + ".data");
    onnx::ExternalData data{weights, path.filename().string() + ".data"};
    file.write(encoded(model, &data));
    weights.commit();
  }
  file.commit();
}

int onnx_opset(const Model& model) {
  return std::max(model.info.opset, onnx::lowest_opset(model.graph));
}

Index weight_bytes(const Graph& graph) {
  Index bytes = 0;
  for_each_graph(graph, [&](const Graph& part) {
    for (const Value& value : part.values) bytes += static_cast<Index>(value.data.byte_size());
  });
  return bytes;
}

std::string onnx_bytes(const Model& model) { return encoded(model, nullptr); }

}  // namespace skerry
