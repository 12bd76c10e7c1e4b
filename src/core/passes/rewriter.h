#pragma once

#include <deque>
#include <map>

#include "core/base/mapped.h"
#include "core/ops/operator.h"
#include "core/passes/pipeline.h"

namespace skerry::passes {

/// Rebuilds a graph node by node, and offers each node to a rule. Every new node is first
/// **normalized**: brought to the newest opset, inferred, expanded if it is a composite, and folded
/// if its inputs are constant. So a rule sees only typed primitives, in one form.
///
/// A rule never changes a node. It builds a replacement, and whatever is then unused is dropped. A
/// value with another reader thus survives a fusion, so a rule that overlooks that reader may waste
/// work, but cannot give a wrong result.
class Rewriter final : public Builder, private ops::Facts {
 public:
  /// Gives values that equal the node's outputs, or nothing to keep the node. The nodes that a rule
  /// builds are offered to it too. Throwing `NotYetKnown` also keeps the node, and with `first_of`
  /// it hides the node from the rules that follow.
  using Rule = FunctionRef<Vars(Rewriter&, const Node&)>;

  /// Replaces the usual normalization. It gives values that equal the node's outputs, or else sets
  /// their types.
  using Normalizer = Vars (*)(Rewriter&, Node&, ops::Expansion&);

  Rewriter(Graph& graph, const PassOptions& options, Normalizer normalizer = nullptr)
      : Builder(graph), options_(options), normalizer_(normalizer) {}

  /// One pass over the graph. The first one normalizes every node.
  void sweep(Rule rule) {
    sweep(rule, [] {});
  }

  /// Lets `build` add nodes and outputs to a graph that was swept before.
  void extend(FunctionRef<void()> build) {
    sweep([](Rewriter&, const Node&) { return Vars(); }, build);
  }

  /// In a placed graph: rules now see only the nodes on `device`, and the nodes that they build go
  /// there. Null, as at first, stands for the host.
  void restrict_to(const Backend* device) { device_ = device; }

  /// A new node is named after the node that the sweep is at. This sets another name until the
  /// next.
  void name_new_nodes(std::string name) { name_ = std::move(name); }

  using Builder::add;
  Vars add(Node node, int outputs) override { return add(std::move(node), outputs, Again::yes); }

  /// Whether the rule sees a node that it builds. It must not, if it could undo its own work.
  enum class Again { no, yes };
  Vars add(Node node, int outputs, Again again);

  const PassOptions& options() const { return options_; }

  Var in(const Node& node, int i) { return var(node.input(i)); }
  Var out(const Node& node) { return var(node.output()); }
  Vars inputs_of(const Node& node) {
    return mapped(node.inputs, [&](ValueId id) { return var(id); });
  }

  /// The node that computes `x`, if its operator is `op`, or with no `op` whatever it is.
  const Node* producer(Var x, const OpType& op = {}) const;

  /// The same, if nothing else reads `x`.
  const Node* sole_producer(Var x, const OpType& op = {}) const;

  int uses(Var x) const { return x.id < std::ssize(slots_) ? slots_[x.id].uses : 0; }

  /// Gives the value that was built for the same `key` in this sweep, if that is still in use, and
  /// else calls `build`.
  Var shared(const std::string& key, FunctionRef<Var()> build);

  /// Has the node that computes `x` give one more output, of that type.
  Var add_output(Var x, Type type);

  /// Adds a deferred copy of `node`, which the runtime rewrites once its inputs are concrete.
  Vars defer(const Node& node);

 private:
  struct Slot {
    int uses = 0;
    int producer = -1;
    ValueId replacement = no_value;
    bool is_rounded = false;  // `widened` has cast it from float32 to half precision
  };

  const Type& type(ValueId id) override;
  const Tensor* value(ValueId id) override;

  Slot& slot(ValueId id);
  void sweep(Rule rule, FunctionRef<void()> finish);
  void visit_old(Node node);
  Vars normalize(Node& node);
  Vars widened(const Node& node);
  Vars rewrite(const Node& node);
  Vars fold(const Node& node, const ops::Operator& op, std::span<const Type> types);
  void keep(Node node);
  void replace(ValueId old, ValueId replacement);
  void release(ValueIds ids);

  const PassOptions& options_;
  Normalizer normalizer_;
  const Rule* rule_ = nullptr;
  const Backend* device_ = nullptr;
  bool first_sweep_ = true;
  std::string name_;
  std::string fallback_;
  std::deque<Node> nodes_;  // Those kept so far; a deque, since rules hold pointers to them
  std::vector<Slot> slots_;
  std::map<std::string, Var> shared_;
};

}  // namespace skerry::passes
