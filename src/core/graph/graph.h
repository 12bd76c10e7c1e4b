#pragma once

#include <deque>
#include <string>
#include <vector>

#include "core/graph/attributes.h"
#include "core/graph/op.h"
#include "core/graph/type.h"

namespace skerry {

class Backend;
namespace ops {
class Lowered;
}

using ValueId = int;
using ValueIds = std::vector<ValueId>;

/// An optional input or output that is left out.
inline constexpr ValueId no_value = -1;

/// The opsets of the default domain that Skerry reads.
inline constexpr int oldest_opset = 7;
inline constexpr int newest_opset = 29;

enum class Role {
  computed,
  input,
  constant,
  state,  ///< Kept from run to run, and never folded
};

struct Value {
  std::string name;
  Role role = Role::computed;
  Type type;
  Tensor data;  ///< Of a constant; for state, its first value

  /// `data` lies in the model's file: it may be unaligned, and must not outlive loading.
  bool borrowed = false;

  /// In a placed graph: it follows from shapes and constants alone, and no run need compute it.
  bool from_sizes = false;

  /// The device that holds an input, state or a constant's `data`. Null for the host.
  const Backend* backend = nullptr;

  /// `data`, copied out of the file first if need be.
  const Tensor& owned_data();
};

struct Node {
  OpType op;
  std::string name;
  int opset = newest_opset;
  ValueIds inputs;
  ValueIds outputs;
  Attributes attributes;

  /// How many of the last `inputs` are outer values that the subgraphs read. Every subgraph takes
  /// them as its own last inputs, so a graph never refers to another's values.
  int captures = 0;

  /// The node could not be rewritten at load time, and is once its inputs are concrete.
  bool deferred = false;

  /// The modules that it came from, if PyTorch's exporter lists them: "['', 'a', 'a.b', 'conv']".
  std::string scopes;

  /// Set for a node that a pass has made in place of ONNX's operators. It has no `attributes`.
  std::shared_ptr<const ops::Lowered> lowered;

  /// Of a lowered node: the model's operators that it stands for, such as "Conv+Relu".
  std::string label;

  /// Where the node runs, once the graph is placed. Null for the host.
  const Backend* backend = nullptr;

  /// Why it runs on the host although there is a device. It is for a message.
  std::string fallback;

  /// Set if training could not replace the node by its subgraphs' nodes. It is for a message.
  std::string why_not_inlined;

  ValueId input(std::size_t i) const { return i < inputs.size() ? inputs[i] : no_value; }
  ValueId output(std::size_t i = 0) const { return i < outputs.size() ? outputs[i] : no_value; }
};

/// After a run, `state` holds `value`.
struct Update {
  ValueId state;
  ValueId value;
};

/// A graph in SSA form, with its nodes in an order in which they can run.
struct Graph {
  std::deque<Value> values;  ///< A deque, so that adding one leaves references valid
  std::vector<Node> nodes;
  ValueIds inputs;
  ValueIds outputs;
  std::vector<Update> updates;

  ValueId add_value(Value value);
  ValueId add_input(std::string name, Type type);
  ValueId add_constant(Tensor data, std::string name = {});
  ValueId add_state(Tensor data, std::string name = {});

  /// What a run must compute: the outputs, then the new values of state.
  ValueIds results() const;
};

struct Model {
  std::string source;  ///< For messages: the file's path in quotes, or "the model"
  ModelInfo info;
  Graph graph;
};

/// The node's label, or else its operator's name.
std::string label_of(const Node& node);

/// Such as "node 'conv1' (Conv)", for messages.
std::string describe(const Node& node);

/// Throws unless every value is defined once, before its first use.
void verify(const Graph& graph);

/// One line a node, for people.
std::string to_string(const Graph& graph);

}  // namespace skerry
