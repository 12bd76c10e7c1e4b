// Fuses elementwise float32 operators into expressions.
//
// Alone, each such operator reads and writes whole tensors to do one instruction's work. So the
// pass walks the graph backward, and puts a node in the group of its readers if they all belong to
// one. Each group then becomes one node, whose inner values never reach memory.
//
// A node whose result is broadcast stays out of its readers' group, which would compute it again
// for each position. Open sizes hide that, so a back end checks again once the shapes are known.

#include <algorithm>
#include <cmath>
#include <map>

#include "core/base/convert.h"
#include "core/graph/order.h"
#include "core/ops/math/elementwise.h"
#include "core/ops/math/reductions.h"
#include "core/ops/registry.h"
#include "core/passes/match.h"
#include "core/passes/rules.h"

namespace skerry::passes {
namespace {

using ops::Expression;

template <class... Operators>
bool is_any_of(const ops::Operator& op) {
  return ((typeid(op) == typeid(Operators)) || ...);
}

bool is_bool(Var x) { return x.type().dtype == DType::boolean; }

/// The inputs that the node's step has as arguments, or none if it can be no step.
Vars arguments_of(Rewriter& r, const Node& node) {
  if (node.deferred || node.lowered || !ops::definition_of(node).is(ops::elementwise)) return {};
  Vars in = r.inputs_of(node);
  if (is_f32(in[0]) && activation_of(r, node)) return {in[0]};
  const auto all = [&](auto is, int first = 0) {
    return std::all_of(in.begin() + first, in.end(), is);
  };
  const auto op = ops::make_operator(node);
  const bool fits =
      node.op == Op::Where  ? is_bool(in[0]) && all(is_f32, 1)
      : node.op == Op::Cast ? is_bool(in[0]) && is_f32(r.out(node))
      : is_any_of<ops::Logic>(*op)
          ? all(is_bool)
          : is_any_of<ops::Unary, ops::Binary, ops::Pow, ops::Comparison>(*op) && all(is_f32);
  return fits ? in : Vars();
}

/// Whether `x` is one constant number, and adds no axes to the other `arguments`.
bool is_literal(Var x, const Vars& arguments) {
  const auto has_its_rank = [&](Var other) {
    return !other.is_constant() && std::max(other.type().rank(), 0) >= x.rank();
  };
  return x.is_constant() && product(x.dims()) == 1 && std::ranges::any_of(arguments, has_its_rank);
}

/// The nodes of one expression.
struct Group {
  /// With one more node, whose result is `y`. It may then be too large.
  Group with(Var y, const Vars& arguments) const {
    Group larger = {root, reads, steps + 1};
    std::erase(larger.reads, y.id);
    for (const Var x : arguments) {
      if (is_literal(x, arguments)) {
        ++larger.steps;
      } else {
        larger.reads.push_back(x.id);
      }
    }
    std::ranges::sort(larger.reads);
    return larger;
  }

  bool fits() const {
    int inputs = 0;
    for (std::size_t i = 0; i < reads.size(); ++i) inputs += i == 0 || reads[i] != reads[i - 1];
    return inputs <= Expression::max_inputs && inputs + steps <= Expression::max_steps;
  }

  Var root;
  ValueIds reads;  ///< The outer values, once for each time that they are read
  int steps = 0;   ///< Without those
};

enum class Place { outside, inner, root };

/// Where each value stands among the groups.
std::vector<Place> find_groups(Rewriter& r) {
  const Graph& graph = r.graph();
  const std::vector<int> uses = count_uses(graph);
  std::vector<Place> places(uses.size(), Place::outside);
  std::vector<int> read_by(uses.size(), -1);
  std::vector<Group> groups;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const Vars arguments = arguments_of(r, *node);
    if (arguments.empty()) continue;
    const Var y = r.out(*node);
    int index = read_by[y.id];
    if (index >= 0 && std::ranges::count(groups[index].reads, y.id) == uses[y.id] &&
        !is_broadcast(y, groups[index].root) && groups[index].with(y, arguments).fits()) {
      places[y.id] = Place::inner;
    } else if (is_f32(y)) {
      places[y.id] = Place::root;
      index = static_cast<int>(groups.size());
      groups.push_back({y});
    } else {
      continue;
    }
    groups[index] = groups[index].with(y, arguments);
    for (const Var x : arguments) read_by[x.id] = index;
  }
  return places;
}

/// Writes down the steps of one group, from its root.
class Recorder {
 public:
  Recorder(Rewriter& r, const std::vector<Place>& places) : r_(r), places_(places) {}

  int record(const Node& node) {
    Expression::Step step = {node.op.kind()};
    step.activation = activation_of(r_, node).value_or(Activation());
    const auto op = ops::make_operator(node);
    if (const auto* binary = dynamic_cast<const ops::Binary*>(op.get()))
      step.arithmetic = binary->op;
    const Vars arguments = arguments_of(r_, node);
    for (const Var x : arguments) {
      step.arguments.push_back(
          is_literal(x, arguments)
              ? add({.op = Op::Constant,
                     .number = static_cast<float>(to_doubles(*x.constant())[0])})
              : step_for(x));
    }
    return add(std::move(step));
  }

  Expression expression;
  Vars values;  ///< Of the steps that are inputs

 private:
  int add(Expression::Step step, Var value = {}) {
    expression.steps.push_back(std::move(step));
    values.push_back(value);
    return expression.last();
  }

  int step_for(Var x) {
    if (const auto known = steps_.find(x.id); known != steps_.end()) return known->second;
    const bool is_inner = x.id < std::ssize(places_) && places_[x.id] == Place::inner;
    const int step = is_inner ? record(*r_.producer(x)) : add({}, x);
    return steps_[x.id] = step;
  }

  Rewriter& r_;
  const std::vector<Place>& places_;
  std::map<ValueId, int> steps_;
};

}  // namespace

bool is_broadcast(Var part, Var whole) {
  if (!part.type().dims || !whole.type().dims) return false;
  for (int i = 1; i <= whole.rank(); ++i) {
    const bool is_one = i > part.rank() || part.dims().end()[-i] == 1;
    if (is_one && whole.dims().end()[-i] != 1) return true;
  }
  return false;
}

Var emit_steps(const Expression& expression, const Vars& values) {
  std::vector<bool> is_needed(values.size());
  is_needed.back() = true;
  for (int i = expression.last(); i >= 0; --i) {
    if (!is_needed[i] || values[i]) continue;
    for (const int argument : expression.steps[i].arguments) is_needed[argument] = true;
  }
  Expression rest;
  Vars inputs;
  std::vector<int> moved_to(values.size());
  for (int i = 0; i <= expression.last(); ++i) {
    if (!is_needed[i]) continue;
    moved_to[i] = rest.last() + 1;
    Expression::Step& step = rest.steps.emplace_back(expression.steps[i]);
    for (int& argument : step.arguments) argument = moved_to[argument];
    if (!values[i]) continue;
    step = {.input = static_cast<int>(inputs.size())};
    inputs.push_back(values[i]);
  }
  return rest.steps.size() == 1 ? inputs[0] : ops::emit(rest, inputs, rest.label());
}

Vars input_values(Rewriter& r, const Node& node, const Expression& expression) {
  return mapped(expression.steps, [&](const Expression::Step& step) {
    return step.input >= 0 ? r.in(node, step.input) : Var();
  });
}

Var value_of(Rewriter& r, const Expression& expression, const Vars& values, int step) {
  const Expression::Step& found = expression.steps[step];
  return found.op == Op::Constant ? r.scalar(found.number, DType::f32) : values[step];
}

Vars expand_whole_powers(Rewriter& r, const Node& node) {
  if (node.op != Op::Pow || !is_f32(r.out(node))) return {};
  const Var x = r.in(node, 0);
  const float power = scalar_for(r.in(node, 1), x).value_or(0);
  if (power == 0 || !(std::abs(power) <= 4) || power != std::floor(power)) return {};
  Var y = x;
  for (int factors = 1; factors < static_cast<int>(std::abs(power)); ++factors) y = y * x;
  return {power < 0 ? 1.0 / y : y};
}

void fuse_expressions(Rewriter& r) {
  const std::vector<Place> places = find_groups(r);
  r.sweep([&](Rewriter&, const Node& node) {
    const ValueId y = node.output();
    if (y == no_value || y >= std::ssize(places) || places[y] != Place::root) return Vars();
    Recorder recorder(r, places);
    recorder.record(node);
    return Vars{emit_steps(recorder.expression, recorder.values)};
  });
}

Vars fuse_reductions(Rewriter& r, const Node& node) {
  if (!node.op.is_any_of({Op::ReduceSum, Op::ReduceMean, Op::ReduceMax, Op::ReduceMin})) return {};
  const Node* source = r.sole_producer(r.in(node, 0));
  const auto* steps = ops::as<Expression>(source);
  if (steps == nullptr || steps->reduction) return {};
  ops::GraphFacts facts(r.graph());
  const auto op = ops::make_operator(node);
  const auto& reduce = static_cast<const ops::Reduce&>(*op);
  Expression fused = *steps;
  fused.reduction = {reduce.reduction, reduce.axes({node, facts}), reduce.keep_dims};
  return {
      ops::emit(std::move(fused), r.inputs_of(*source), format("{}+{}", source->label, node.op))};
}

}  // namespace skerry::passes
