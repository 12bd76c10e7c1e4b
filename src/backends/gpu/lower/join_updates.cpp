// An optimizer's update is an expression for each weight and each moment. Most are so small that
// their launches cost more than their work. This pass makes one `JointUpdate` of them all, at the
// end of the graph. That also reads a gradient through the Transpose that restores ONNX's layout.
//
// The trap is a new value that something else reads, which therefore cannot wait for the end.

#include <algorithm>
#include <map>

#include "backends/gpu/lower/rules.h"
#include "backends/gpu/lower/training_nodes.h"
#include "core/graph/order.h"
#include "core/passes/match.h"

namespace skerry::gpu {
namespace {

/// With more, the addresses of a group might not fit the 128 bytes of a launch's arguments.
constexpr std::size_t most_group_operands = 14;

class UpdateJoiner {
 public:
  explicit UpdateJoiner(passes::Rewriter& r) : r_(r), graph_(r.graph()) {
    for (const Update& update : graph_.updates) state_of_[update.value] = update.state;
    for (const Node& node : graph_.nodes) {
      for (const ValueId id : node.outputs) producers_[id] = &node;
    }
  }

  void run() {
    const std::vector<Members> groups = find_groups();
    if (groups.empty()) return;
    JointUpdate op;
    for (const Members& members : groups) {
      JointUpdate::Group& group = op.groups.emplace_back();
      for (const Node* member : members) group.push_back(formula_for(*member, members));
    }
    Node joint = ops::lowered_node(std::make_shared<ops::LoweredAs<JointUpdate>>(std::move(op)),
                                   inputs_, "Update");
    joint.name = "updates";
    joint.backend = r_.options().device;
    for (const Members& members : groups) {
      for (const Node* member : members) joint.outputs.push_back(member->output());
    }
    std::erase_if(graph_.nodes, [&](const Node& node) {
      return std::ranges::count(joint.outputs, node.output()) > 0;
    });
    graph_.nodes.push_back(std::move(joint));
    prune(graph_);
  }

 private:
  using Members = std::vector<const Node*>;

  bool is_on_device(const Node& node) const {
    return node.backend == r_.options().device && !node.deferred;
  }

  Index size_of(ValueId id) const { return product(r_.var(id).dims()).value(); }

  /// Whether it is an expression that reads a state and gives its new value, without broadcasting.
  bool is_update(const Node& node) const {
    const auto* expression = ops::as<ops::Expression>(node);
    if (expression == nullptr || expression->reduction || !is_on_device(node)) return false;
    const auto state = state_of_.find(node.output());
    if (state == state_of_.end() || std::ranges::count(node.inputs, state->second) == 0)
      return false;
    const Dims& dims = r_.var(state->second).dims();
    return r_.out(node).dims() == dims && std::ranges::all_of(node.inputs, [&](ValueId id) {
             const Var x = r_.var(id);
             return passes::is_f32(x) && x.type().concrete() &&
                    (x.dims() == dims || size_of(id) == 1);
           });
  }

  /// An update joins the group of its readers, if they are all in one. The nodes are visited from
  /// last to first, and the groups and their members come out in the graph's order.
  std::vector<Members> find_groups() const {
    const std::vector<int> uses = count_uses(graph_);
    std::vector<Members> groups;
    std::map<ValueId, std::size_t> read_by;
    for (auto node = graph_.nodes.rbegin(); node != graph_.nodes.rend(); ++node) {
      if (!is_update(*node)) continue;
      const ValueId y = node->output();
      if (uses[y] == 1) {
        groups.push_back({&*node});
        for (const ValueId id : node->inputs) read_by[id] = groups.size() - 1;
      } else if (read_by.contains(y) && may_join(*node, groups[read_by[y]], uses[y] - 1)) {
        Members& members = groups[read_by[y]];
        members.insert(members.begin(), &*node);
      }
    }
    std::ranges::reverse(groups);
    return groups;
  }

  bool may_join(const Node& node, const Members& members, int readers) const {
    ValueIds operands = node.inputs;
    for (const Node* member : members) {
      readers -= static_cast<int>(std::ranges::count(member->inputs, node.output()));
      operands.insert(operands.end(), member->inputs.begin(), member->inputs.end());
      operands.push_back(member->output());
    }
    std::ranges::sort(operands);
    const auto distinct = operands.size() - std::ranges::unique(operands).size();
    return readers == 0 && distinct <= most_group_operands &&
           size_of(node.output()) == size_of(members[0]->output());
  }

  JointUpdate::Formula formula_for(const Node& member, const Members& members) {
    JointUpdate::Formula formula = {
        *ops::as<ops::Expression>(member), {}, input_for(state_of_.at(member.output()))};
    for (const ValueId id : member.inputs) {
      const auto earlier =
          std::ranges::find_if(members, [&](const Node* node) { return node->output() == id; });
      formula.arguments.push_back(
          earlier != members.end()
              ? JointUpdate::Argument{.formula = static_cast<int>(earlier - members.begin())}
              : argument_for(id));
    }
    return formula;
  }

  /// Looks through the views before `id`, and then through a Transpose of a computed value.
  JointUpdate::Argument argument_for(ValueId id) {
    const auto producer = [&](ValueId value) {
      const auto found = producers_.find(value);
      return found != producers_.end() && is_on_device(*found->second) ? found->second : nullptr;
    };
    const Node* node = producer(id);
    while (node != nullptr && passes::only_reshapes(node->op)) node = producer(node->inputs[0]);
    if (node == nullptr || node->op != Op::Transpose || producer(node->inputs[0]) == nullptr)
      return {input_for(id)};
    const Node* source = producer(node->inputs[0]);
    if (state_of_.contains(source->output()) || !r_.in(*node, 0).type().concrete())
      return {input_for(id)};
    return {.input = input_for(node->inputs[0]), .perm = passes::perm_of(r_, *node)};
  }

  int input_for(ValueId id) {
    const auto [entry, is_new] = positions_.emplace(id, static_cast<int>(inputs_.size()));
    if (is_new) inputs_.push_back(r_.var(id));
    return entry->second;
  }

  passes::Rewriter& r_;
  Graph& graph_;
  std::map<ValueId, ValueId> state_of_;  // By its new value
  std::map<ValueId, const Node*> producers_;
  Vars inputs_;
  std::map<ValueId, int> positions_;  // In `inputs_`
};

}  // namespace

void join_updates(passes::Rewriter& rewriter) { UpdateJoiner(rewriter).run(); }

}  // namespace skerry::gpu
