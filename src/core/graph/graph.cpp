#include "core/graph/graph.h"

#include <utility>

#include "core/base/text.h"
#include "core/platform/files/lease.h"

namespace skerry {
namespace {

std::string indented(std::string_view lines) {
  std::string text;
  for (const char c : lines) {
    if (text.empty() || text.back() == '\n') text += "    ";
    text += c;
  }
  return text;
}

}  // namespace

const Tensor& Value::owned_data() {
  if (!borrowed) return data;
  // A plain copy would hold a large table twice: once here, and once as pages of the file.
  Tensor copy(data.dtype(), data.shape());
  copy_leased({data.bytes(), data.byte_size()}, data.owner(), copy.bytes());
  data = std::move(copy);
  borrowed = false;
  return data;
}

ValueId Graph::add_value(Value value) {
  values.push_back(std::move(value));
  return static_cast<ValueId>(values.size() - 1);
}

ValueId Graph::add_input(std::string name, Type type) {
  inputs.push_back(add_value({std::move(name), Role::input, std::move(type)}));
  return inputs.back();
}

ValueId Graph::add_constant(Tensor data, std::string name) {
  return add_value({std::move(name), Role::constant, type_of(data), std::move(data)});
}

ValueId Graph::add_state(Tensor data, std::string name) {
  return add_value({std::move(name), Role::state, type_of(data), std::move(data)});
}

ValueIds Graph::results() const {
  ValueIds ids = outputs;
  for (const Update& update : updates) ids.push_back(update.value);
  return ids;
}

std::string label_of(const Node& node) { return node.label.empty() ? node.op.text() : node.label; }

std::string describe(const Node& node) {
  const std::string op = label_of(node);
  return node.name.empty() ? format("a {} node", op) : format("node '{}' ({})", node.name, op);
}

void verify(const Graph& graph) {
  std::vector<bool> defined;
  defined.reserve(graph.values.size());
  for (const Value& value : graph.values) defined.push_back(value.role != Role::computed);
  const auto exists = [&](ValueId id) { return id >= 0 && id < std::ssize(defined); };
  for (const Node& node : graph.nodes) {
    for (const ValueId id : node.inputs) {
      if (id == no_value || (exists(id) && defined[id])) continue;
      fail("{} reads a value before it is computed", describe(node));
    }
    for (const ValueId id : node.outputs) {
      if (id == no_value) continue;
      if (!exists(id) || defined[id]) fail("{} writes a value a second time", describe(node));
      defined[id] = true;
    }
  }
  for (const ValueId id : graph.results()) {
    require(exists(id) && defined[id], "nothing computes one of the graph's results");
  }
  for (const Update& update : graph.updates) {
    require(exists(update.state) && graph.values[update.state].role == Role::state,
            "the graph updates a value that is not state");
  }
}

std::string to_string(const Graph& graph) {
  const auto list = [&](const ValueIds& ids, bool typed) {
    Strings parts;
    for (const ValueId id : ids) {
      parts.push_back(id == no_value ? "_" : format("%{}", id));
      if (id != no_value && (typed || graph.values[id].role == Role::constant)) {
        parts.back() += ": " + to_string(graph.values[id].type);
      }
    }
    return join(parts);
  };
  std::string text = format("graph({})\n", list(graph.inputs, true));
  for (const Node& node : graph.nodes) {
    text += format("  {} = {}({}){}{}\n", list(node.outputs, true), printable(node.op.name()),
                   list(node.inputs, false), node.lowered ? " " + node.label : "",
                   node.deferred ? " deferred" : "");
    for (const auto& [name, value] : node.attributes) {
      const auto* body = std::get_if<Subgraph>(&value);
      if (body != nullptr) text += indented(format("{} {}", printable(name), to_string(**body)));
    }
  }
  for (const auto& [state, value] : graph.updates) text += format("  %{} <- %{}\n", state, value);
  return text + format("  return {}\n", list(graph.outputs, false));
}

}  // namespace skerry
