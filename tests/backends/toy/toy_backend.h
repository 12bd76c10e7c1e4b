#pragma once

// A whole back end, as small as one can be: matrix products, elementwise expressions and reshapes
// in plain loops. All else falls back to the CPU. It is the example to start a real one from.

#include "backends/toy/hidden_memory.h"
#include "core/base/geometry/strides.h"
#include "core/ops/lowered/conv.h"
#include "core/ops/lowered/products.h"
#include "core/ops/tensor/movement.h"
#include "core/passes/match.h"
#include "core/passes/rules.h"

namespace skerry::toy {

/// The back end's own node: `a * b + bias`, where each matrix may be stored transposed.
struct Product {
  static constexpr std::string_view name = "ToyProduct";
  static constexpr ops::Traits traits = ops::never_folded;
  enum Input { a, b, bias };

  void infer(ops::Inference& io) const {
    const Dim rows = io.dims(a)[transposes_a ? 1 : 0];
    const Dim columns = io.dims(b)[transposes_b ? 0 : 1];
    io.set(0, DType::f32, transposes_result ? Dims{columns, rows} : Dims{rows, columns});
  }

  bool transposes_a = false;
  bool transposes_b = false;
  bool transposes_result = false;
};

class ToyBackend final : public HiddenMemory {
 public:
  std::string_view name() const override { return "toy"; }

  std::string objection(const ops::Operator& op, const ops::Operands& io) const override {
    return supports(op, io) ? "" : "it is no product, expression or reshape";
  }

  static bool supports(const ops::Operator& op, const ops::Operands& io) {
    const Node& node = io.node();
    if (const auto* expression = ops::as<ops::Expression>(node)) return !expression->reduction;
    if (const auto* conv = ops::as<ops::Conv>(node))
      return conv->geometry.axes() == 0 && io.rank(ops::Conv::x) == 2;
    if (ops::as<ops::BatchedMatMul>(node) != nullptr) return io.rank(0) == 2 && io.rank(1) == 2;
    return op.kernel_key() == typeid(ops::View);
  }

  void lower(passes::Rewriter& rewriter) const override {
    rewriter.sweep(passes::first_of<passes::split_off_expressions, lower_product>);
  }

  Kernel bind(const ops::Operator& /*op*/, Binding& io) const override {
    if (const auto* product = ops::as<Product>(io.node())) return bind_product(*product, io);
    if (const auto* steps = ops::as<ops::Expression>(io.node())) return bind_expression(*steps, io);
    return io.view();
  }

 private:
  static Vars lower_product(passes::Rewriter& r, const Node& node) {
    const auto swaps = [](const Ints& perm) { return perm == Ints{1, 0}; };
    if (const auto* conv = ops::as<ops::Conv>(node)) {
      const Product product{.transposes_b = !conv->geometry.filter.channels_first};
      return {ops::emit(product, r.inputs_of(node), node.label)};
    }
    if (const auto* m = ops::as<ops::BatchedMatMul>(node)) {
      const Product product{swaps(m->perm_a), swaps(m->perm_b), swaps(m->perm_y)};
      return {ops::emit(product, r.inputs_of(node), node.label)};
    }
    return {};
  }

  static Kernel bind_product(const Product& op, Binding& io) {
    const Index rows = io.shape(Product::a)[op.transposes_a ? 1 : 0];
    const Index depth = io.shape(Product::a)[op.transposes_a ? 0 : 1];
    const Index columns = io.shape(Product::b)[op.transposes_b ? 0 : 1];
    io.describe("toy product", rows * depth * columns);
    return [=, has_bias = io.has(Product::bias)](const Frame& f) {
      const float* a = at(f, f.inputs[Product::a]);
      const float* b = at(f, f.inputs[Product::b]);
      for (Index r = 0; r < rows; ++r) {
        for (Index c = 0; c < columns; ++c) {
          float sum = has_bias ? at(f, f.inputs[Product::bias])[c] : 0;
          for (Index k = 0; k < depth; ++k) {
            sum += a[op.transposes_a ? k * rows + r : r * depth + k] *
                   b[op.transposes_b ? c * depth + k : k * columns + c];
          }
          at(f, f.outputs[0])[op.transposes_result ? c * rows + r : r * columns + c] = sum;
        }
      }
    };
  }

  static Kernel bind_expression(const ops::Expression& op, Binding& io) {
    const Shape shape = io.out_shape();
    std::vector<Shape> strides;
    std::vector<bool> is_bool;
    for (int i = 0; i < io.inputs(); ++i) {
      strides.push_back(broadcast_strides(io.shape(i), shape));
      is_bool.push_back(io.dtype(i) == DType::boolean);
      if (!is_bool.back()) io.allow_overwrite(i);
    }
    return [=, &op](const Frame& f) {
      std::array<float, ops::Expression::max_inputs> operands{};
      for (Index element = 0; element < element_count(shape); ++element) {
        for (std::size_t i = 0; i < strides.size(); ++i) {
          Index offset = 0;
          for (Index axis = std::ssize(shape) - 1, rest = element; axis >= 0; rest /= shape[axis--])
            offset += rest % shape[axis] * strides[i][axis];
          operands[i] = is_bool[i] ? static_cast<float>(at<bool>(f, f.inputs[i])[offset])
                                   : at(f, f.inputs[i])[offset];
        }
        at(f, f.outputs[0])[element] = op.value_for(operands);
      }
    };
  }
};

}  // namespace skerry::toy
