// Branches and loops. A branch or a body has plans of its own.

#include <algorithm>
#include <limits>

#include "core/ops/control/body.h"
#include "core/ops/eager.h"
#include "core/ops/table.h"
#include "core/platform/memory.h"

namespace skerry::ops {
namespace {

bool is_true(const Tensor& condition) {
  if (condition.dtype() != DType::boolean || condition.size() != 1) {
    fail("the condition should be one bool, but is {}", type_text(condition));
  }
  return condition.bytes()[0] != std::byte{0};
}

struct If final : Operator {
  void infer(Inference& io) const override {
    const Graph& yes = io.attributes.graph("then_branch");
    const Graph& no = io.attributes.graph("else_branch");
    require(std::ssize(yes.outputs) >= io.outputs() && std::ssize(no.outputs) >= io.outputs(),
            "it has {} outputs, but its branches have {} and {}", io.outputs(), yes.outputs.size(),
            no.outputs.size());
    for (int i = 0; i < io.outputs(); ++i) {
      io.set(i, either(yes.values[yes.outputs[i]].type, no.values[no.outputs[i]].type));
    }
  }

  Tensors evaluate(const Evaluation& io) const override {
    return io.run(is_true(io[0]) ? "then_branch" : "else_branch", {});
  }
};

/// The body's condition ends the loop even if the node has no condition input. ONNX Runtime does
/// the same, and exporters write `break` that way.
struct Loop final : LoopOperator {
  Carried carried(const Node& node) const override {
    return {2, 1, std::max(own_inputs(node) - 2, 0)};
  }

  /// The shape of the counter or the condition, which some exporters declare with one axis.
  static Shape scalar_shape(const Body& body, int i) {
    return body.input(i).rank() == 1 ? Shape{1} : Shape{};
  }

  std::vector<Type> subgraph_inputs(const Operands& io) const override {
    const Body body(io.node());
    std::vector<Type> types = {{DType::i64, to_dims(scalar_shape(body, 0))},
                               {DType::boolean, to_dims(scalar_shape(body, 1))}};
    for (int i = 2; i < own_inputs(io.node()); ++i) types.push_back(io.type(i));
    return types;
  }

  void infer(Inference& io) const override {
    const Body body(io.node());
    const int count = carried(io.node()).count;
    const Dim trips = Dim::fresh_symbol();
    for (int i = 0; i < std::max(count, io.outputs()); ++i) {
      io.set(i, i < count ? body.carried_output(io, 1 + i, io.type(2 + i))
                          : body.stacked_output(io, 1 + i, 0, trips));
    }
  }

  Tensors evaluate(const Evaluation& io) const override {
    const Body body(io.node);
    const int count = carried(io.node).count;
    const auto is_given = [&](int i) { return i < own_inputs(io.node) && io.has(i); };
    const Index most =
        is_given(0) ? sole_integer(io[0], "the trip count") : std::numeric_limits<Index>::max();
    bool goes_on = !is_given(1) || is_true(io[1]);

    const auto first = io.inputs.first(own_inputs(io.node)).last(count);
    Tensors values(first.begin(), first.end());
    std::vector<TensorStack> stacks(std::max<Index>(std::ssize(io.node.outputs) - count, 0));
    const Tensor yes = Tensor::view(DType::boolean, scalar_shape(body, 1), &always).clone();
    for (Index trip = 0; trip < most && goes_on; ++trip) {
      values.insert(values.begin(), {Tensor::of<Index>(scalar_shape(body, 0), {trip}), yes});
      values = io.run("body", std::move(values));
      goes_on = is_true(values[0]);
      for (int i = 0; i < count; ++i) body.check_carried(2 + i, values[1 + i]);
      for (std::size_t i = 0; i < stacks.size(); ++i) stacks[i].push(values[1 + count + i]);
      values.resize(1 + count);
      values.erase(values.begin());
    }

    std::vector<Shape> shapes(2 + count);
    std::ranges::transform(values, shapes.begin() + 2, &Tensor::shape);
    for (const TensorStack& stack : stacks) {
      const int output = 1 + static_cast<int>(values.size());
      values.push_back(stack.count() > 0 ? stack.finish() : body.no_outputs(io, output, 0, shapes));
    }
    return values;
  }

  static constexpr bool always = true;
};

/// Calls its body on each item of its sequences. Its other inputs are the same in every call.
struct SequenceMap final : Operator {
  std::vector<Type> subgraph_inputs(const Operands& io) const override {
    std::vector<Type> types;
    types.reserve(io.inputs());
    for (int i = 0; i < own_inputs(io.node()); ++i) {
      types.push_back(io.type(i).dtype == DType::sequence ? item_of(io.type(i)) : io.type(i));
    }
    return types;
  }

  void infer(Inference& io) const override {
    for (int i = 0; i < io.outputs(); ++i) io.set(i, sequence_of(Body(io.node()).output(io, i)));
  }

  Tensors evaluate(const Evaluation& io) const override {
    const std::size_t length = items_of(io, 0).size();
    const auto is_mapped = [&](int i) { return io[i].dtype() == DType::sequence; };
    const int inputs = own_inputs(io.node);
    for (int i = 0; i < inputs; ++i) {
      require(!is_mapped(i) || items_of(io, i).size() == length,
              "input {} should have {} items like the first, but has {}", i, length, io[i].size());
    }
    std::vector<Tensors> results(io.node.outputs.size());
    std::vector<std::size_t> bytes(results.size());
    for (std::size_t item = 0; item < length; ++item) {
      Tensors values;
      values.reserve(io.inputs.size());
      for (int i = 0; i < inputs; ++i)
        values.push_back(is_mapped(i) ? items_of(io, i)[item] : io[i]);
      values = io.run("body", std::move(values));
      for (std::size_t i = 0; i < results.size(); ++i) {
        check_tensor_size(bytes[i] += footprint(values[i]));
        results[i].push_back(std::move(values[i]));
      }
    }
    Tensors outputs(results.size());
    std::ranges::transform(results, outputs.begin(), make_sequence);
    return outputs;
  }
};

}  // namespace

Table control_table() {
  return {
      define<If>("If", {1}, keeps_half),
      define<Loop>("Loop", {0, any_number}, keeps_half),
      define<SequenceMap>("SequenceMap", {1, any_number}, keeps_half),
  };
}

}  // namespace skerry::ops
