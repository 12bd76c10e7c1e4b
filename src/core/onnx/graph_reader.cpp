#include "core/onnx/readers.h"

#include <algorithm>
#include <unordered_map>

#include "core/graph/order.h"
#include "core/onnx/protobuf.h"

namespace skerry::onnx {
namespace {

// Both limits count what inlining functions makes.
constexpr int max_nesting = 64;
constexpr int max_nodes = 500'000;

using Messages = std::vector<std::string_view>;

std::string_view canonical(std::string_view domain) { return domain == "ai.onnx" ? "" : domain; }

std::string qualified(std::string_view domain, std::string_view op) {
  return canonical(domain).empty() ? std::string(op) : format("{}.{}", domain, op);
}

/// AttributeProtos by name.
using RawAttributes = std::map<std::string_view, std::string_view>;

/// The names that a graph or an inlined function can see.
struct Scope {
  Graph& graph;
  const Opsets& opsets;
  const RawAttributes& arguments;  // Of the function that is being inlined
  int depth = 0;
  Scope* outer = nullptr;
  ValueIds* captures = nullptr;  // Values of `outer`, shared by the subgraphs of one node
  std::unordered_map<std::string_view, ValueId> names;
  std::map<ValueId, ValueId> captured;  // From the outer value to ours

  void declare(std::string_view name, ValueId id) {
    require(name.empty() || names.emplace(name, id).second, "the value '{}' is defined twice",
            name);
  }

  ValueId find(std::string_view name) {
    if (name.empty()) return no_value;
    if (const auto found = names.find(name); found != names.end()) return found->second;
    require(outer != nullptr, "the value '{}' is used, but nothing defines it", name);
    const ValueId theirs = outer->find(name);
    return theirs == no_value ? no_value : capture(theirs);
  }

  ValueId capture(ValueId theirs) {
    const auto [entry, added] = captured.try_emplace(theirs);
    if (added) {
      entry->second = graph.add_value({outer->graph.values[theirs].name, Role::input});
      if (std::ranges::count(*captures, theirs) == 0) captures->push_back(theirs);
    }
    return entry->second;
  }
};

/// Records the declared types of a body's outputs. A loop that runs zero times has no other way to
/// learn them.
void note_outputs(const ModelInfo& body, Attributes& attributes) {
  Ints dtypes;
  Ints ranks;
  for (const ValueInfo& output : body.outputs) {
    dtypes.push_back(static_cast<Index>(output.dtype));
    ranks.push_back(output.shape ? std::ssize(*output.shape) : 0);
  }
  attributes.set({"body.dtypes", std::move(dtypes)});
  attributes.set({"body.ranks", std::move(ranks)});
}

class Reader {
 public:
  Reader(std::span<const std::string_view> functions, Storage& storage) : storage_(storage) {
    for (const std::string_view f : functions) {
      functions_[{qualified(field_of(f, 10), field_of(f, 1)), field_of(f, 13)}] = f;
    }
  }

  /// Gives the inputs that have an initializer: each one's ValueInfoProto, and its constant.
  std::vector<std::pair<std::string_view, ValueId>> read_graph(std::string_view message,
                                                               Scope& scope, ModelInfo& info) {
    Graph& graph = scope.graph;
    // A weight that is stored twice takes its last value, as in ONNX Runtime.
    for (const std::string_view tensor : all_of_field(message, 5)) {
      scope.names[field_of(tensor, 8)] = graph.add_value(read_tensor(tensor, storage_));
    }
    for (const std::string_view tensor : all_of_field(message, 15)) {
      scope.names[field_of(field_of(tensor, 1), 8)] =
          graph.add_value(read_sparse_tensor(tensor, storage_));
    }
    std::vector<std::pair<std::string_view, ValueId>> initialized;
    for (const std::string_view input : all_of_field(message, 11)) {
      const auto known = scope.names.find(field_of(input, 1));
      if (known != scope.names.end() && graph.values[known->second].role == Role::constant) {
        initialized.emplace_back(input, known->second);
        continue;
      }
      const ValueInfo& declared = info.inputs.emplace_back(read_value_info(input));
      scope.declare(field_of(input, 1), graph.add_input(declared.name, declared_type(declared)));
    }
    read_nodes(all_of_field(message, 1), scope);
    for (const std::string_view output : all_of_field(message, 12)) {
      graph.outputs.push_back(scope.find(field_of(output, 1)));
      require(graph.outputs.back() != no_value, "an output of a graph has no name");
      info.outputs.push_back(read_value_info(output));
    }
    return initialized;
  }

 private:
  void read_nodes(const Messages& messages, Scope& scope) {
    require(scope.depth <= max_nesting,
            "subgraphs and functions are nested over {} deep, or a function calls itself",
            max_nesting);
    // Outputs are named first, since not every exporter sorts its nodes.
    std::vector<Node> nodes(messages.size());
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      require(++node_count_ <= max_nodes, "it has over {} nodes, which is the limit", max_nodes);
      Messages outputs = all_of_field(messages[i], 2);
      while (!outputs.empty() && outputs.back().empty()) outputs.pop_back();
      for (const std::string_view name : outputs) {
        nodes[i].outputs.push_back(scope.graph.add_value({std::string(name)}));
        scope.declare(name, nodes[i].outputs.back());
      }
    }
    for (std::size_t i = 0; i < nodes.size(); ++i)
      read_node(messages[i], std::move(nodes[i]), scope);
  }

  void read_node(std::string_view message, Node node, Scope& scope) {
    const std::string_view domain = canonical(field_of(message, 7));
    node.op = OpType(qualified(domain, field_of(message, 4)));
    node.name = field_of(message, 3);
    if (node.name.empty() && !node.outputs.empty()) {
      node.name = scope.graph.values[node.outputs[0]].name;
    }
    for (const std::string_view name : all_of_field(message, 1))
      node.inputs.push_back(scope.find(name));
    for (const std::string_view entry : all_of_field(message, 9)) {
      if (field_of(entry, 1) == scopes_key) node.scopes = field_of(entry, 2);
    }

    RawAttributes attributes;
    for (const std::string_view attribute : all_of_field(message, 5)) {
      const std::string_view reference = field_of(attribute, 21);
      if (reference.empty()) {
        attributes[field_of(attribute, 1)] = attribute;
      } else if (scope.arguments.contains(reference)) {
        attributes[field_of(attribute, 1)] = scope.arguments.at(reference);
      }
    }
    if (const auto f = functions_.find({node.op.text(), field_of(message, 8)});
        f != functions_.end()) {
      return inline_function(f->second, node, std::move(attributes), scope);
    }
    require(!node.op.name().starts_with("skerry."), "the domain of {} is reserved", describe(node));
    const auto opset = scope.opsets.find(domain);
    require(opset != scope.opsets.end() || !domain.empty(),
            "it names no opset, so it is cut off or damaged; export or download it again");
    node.opset = opset == scope.opsets.end() ? 1 : opset->second;
    if (node.op == Op::Constant) return read_constant(node, attributes, scope);
    read_attributes(attributes, node, scope);
    scope.graph.nodes.push_back(std::move(node));
  }

  void inline_function(std::string_view function, const Node& call, RawAttributes arguments,
                       Scope& caller) {
    const Messages inputs = all_of_field(function, 4);
    const Messages outputs = all_of_field(function, 5);
    for (const std::string_view fallback : all_of_field(function, 11)) {
      arguments.emplace(field_of(fallback, 1), fallback);
    }
    Opsets opsets = caller.opsets;
    for (const std::string_view opset : all_of_field(function, 9)) read_opset(opset, opsets);
    require(call.inputs.size() <= inputs.size() && call.outputs.size() <= outputs.size(),
            "{} has more inputs or outputs than its function", describe(call));
    Scope scope{caller.graph, opsets, arguments, caller.depth + 1};
    for (std::size_t i = 0; i < inputs.size(); ++i) scope.declare(inputs[i], call.input(i));
    read_nodes(all_of_field(function, 7), scope);
    for (std::size_t i = 0; i < call.outputs.size(); ++i) {
      caller.graph.nodes.push_back(
          {Op::Identity, call.name, newest_opset, {scope.find(outputs[i])}, {call.outputs[i]}});
    }
  }

  void read_constant(const Node& node, const RawAttributes& attributes, Scope& scope) {
    require(node.outputs.size() == 1 && attributes.size() == 1,
            "{} should have one output and one attribute", describe(node));
    const auto& [name, message] = *attributes.begin();
    Value value{.role = Role::constant};
    if (name == "value") {
      value = read_tensor(field_of(message, 5), storage_);
    } else {
      value.data = as_tensor(read_attribute(name, message));
      value.type = type_of(value.data);
    }
    value.name = scope.graph.values[node.outputs[0]].name;
    scope.graph.values[node.outputs[0]] = std::move(value);
  }

  static Tensor as_tensor(const Attribute& attribute) {
    const Attribute::Value* v = &attribute.value;
    if (const auto* x = std::get_if<Index>(v)) return Tensor::of<Index>({}, {*x});
    if (const auto* x = std::get_if<float>(v)) return Tensor::of<float>({}, {*x});
    if (const auto* x = std::get_if<std::string>(v)) return Tensor::of_strings({}, {*x});
    if (const auto* x = std::get_if<Ints>(v)) return Tensor::of({std::ssize(*x)}, *x);
    if (const auto* x = std::get_if<Floats>(v)) return Tensor::of({std::ssize(*x)}, *x);
    if (const auto* x = std::get_if<Strings>(v)) return Tensor::of_strings({std::ssize(*x)}, *x);
    return std::get<Tensor>(*v);
  }

  void read_attributes(const RawAttributes& attributes, Node& node, Scope& scope) {
    ValueIds captures;
    std::deque<Scope> subgraphs;
    std::map<std::string_view, ModelInfo> declared;
    for (const auto& [name, message] : attributes) {
      const std::string_view body = field_of(message, 6);
      if (body.empty()) {
        node.attributes.set(read_attribute(name, message));
        continue;
      }
      const auto graph = std::make_shared<Graph>();
      subgraphs.push_back(
          {*graph, scope.opsets, scope.arguments, scope.depth + 1, &scope, &captures});
      read_graph(body, subgraphs.back(), declared[name]);
      node.attributes.set({name, Subgraph(graph)});
    }
    if (declared.contains("body")) note_outputs(declared["body"], node.attributes);
    for (Scope& subgraph : subgraphs) {
      for (const ValueId id : captures) subgraph.graph.inputs.push_back(subgraph.capture(id));
      sort_nodes(subgraph.graph);
    }
    node.inputs.insert(node.inputs.end(), captures.begin(), captures.end());
    node.captures = static_cast<int>(captures.size());
  }

  /// Any attribute but a graph. Kinds that no operator reads come out as an empty list.
  Attribute read_attribute(std::string_view name, std::string_view message) {
    Index kind = 0;
    Ints ints;
    Floats floats;
    Strings strings;
    for (Fields f(message); const int field = f.next();) {
      switch (field) {
        case 2: return {name, f.real()};
        case 3: return {name, f.integer()};
        case 4: return {name, f.bytes()};
        case 5: return {name, read_tensor(f.bytes(), storage_).owned_data()};
        case 7: f.append(floats); break;
        case 8: f.append(ints); break;
        case 9: strings.emplace_back(f.bytes()); break;
        case 20: kind = f.integer(); break;
        case 22: return {name, read_sparse_tensor(f.bytes(), storage_).data};
        default: break;
      }
    }
    // Some writers leave out a value that is zero or empty, and give only its kind.
    if (kind == 1) return {name, 0.0F};
    if (kind == 2) return {name, 0};
    if (kind == 3) return {name, ""};
    if (kind == 6 || !floats.empty()) return {name, std::move(floats)};
    if (kind == 8 || !strings.empty()) return {name, std::move(strings)};
    return {name, std::move(ints)};
  }

  Storage& storage_;
  std::map<std::pair<std::string, std::string_view>, std::string_view>
      functions_;  // By overload too
  int node_count_ = 0;
};

}  // namespace

Type declared_type(const ValueInfo& info) {
  if (info.optional) return {};
  if (info.sequence) return sequence_of({.dtype = info.dtype});
  Type type{.dtype = info.dtype};
  if (!info.shape) return type;
  type.dims.emplace();
  // Axes that share a name get different symbols, since callers do feed them different sizes.
  // So do sizes that no tensor can have, on which the operators' arithmetic would overflow.
  for (Index room = max_elements; const auto& [size, name] : *info.shape) {
    const bool is_fixed = size >= 0 && size <= room;
    type.dims->push_back(is_fixed ? Dim(size) : Dim::fresh_symbol());
    if (is_fixed && size > 0) room /= size;
  }
  return type;
}

void read_opset(std::string_view message, Opsets& opsets) {
  for (Fields f(message); const int field = f.next();) {
    if (field != 2) continue;
    opsets[canonical(field_of(message, 1))] =
        static_cast<int>(std::clamp<Index>(f.integer(), 0, 1 << 30));
  }
}

std::vector<OverridableInput> read_main_graph(std::string_view message, const Opsets& opsets,
                                              std::span<const std::string_view> functions,
                                              Storage& storage, Model& model) {
  const RawAttributes no_arguments;
  Scope scope{model.graph, opsets, no_arguments};
  std::vector<OverridableInput> initialized;
  Reader reader(functions, storage);
  for (const auto& [input, id] : reader.read_graph(message, scope, model.info)) {
    // A weight's declaration may be faulty, which must not keep the model from loading.
    try {
      ValueInfo info = read_value_info(input);
      if (info.dtype == DType::undefined) info.dtype = model.graph.values[id].type.dtype;
      initialized.push_back({std::move(info), id});
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it then stays a constant
    }
  }
  sort_nodes(model.graph);
  model.info.graph_name = field_of(message, 2);
  model.info.graph_description = field_of(message, 10);
  return initialized;
}

}  // namespace skerry::onnx
