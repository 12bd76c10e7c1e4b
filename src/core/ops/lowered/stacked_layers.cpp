// Internal operators for float32: products of computed operands. Each operand has an attribute
// such as "perm_a", a transposition that is read through strides instead of being made.

#include "backends/cpu/attention/attention.h"
#include "core/ops/table.h"

namespace skerry::ops {
namespace {

/// `values` in the order of `perm`; as they are, if that is empty.
template <class List>
List permuted(const List& values, const Ints& perm) {
  require(perm.empty() || perm.size() == values.size(),
          "an operand has {} axes, but is transposed as if it had {}", values.size(), perm.size());
  List result = values;
  for (std::size_t i = 0; i < perm.size(); ++i) result[i] = values[perm[i]];
  return result;
}

Dims stack_of(const Dims& x) { return {x.begin(), x.end() - 2}; }

Dims product_of(const Dims& a, const Dims& b) {
  require(a.size() >= 2 && b.size() >= 2, "an operand has too few axes to be a matrix");
  require(!a.back().conflicts(b.end()[-2]), "the inner sizes {} and {} differ", a.back(),
          b.end()[-2]);
  Dims y = broadcast(stack_of(a), stack_of(b));
  y.insert(y.end(), {a.end()[-2], b.back()});
  return y;
}

/// A view with that shape and those strides, as matrices that broadcast to `stack`.
cpu::MatrixStack as_stack(const Shape& shape, const Shape& strides, const Shape& stack) {
  Shape all(stack.size() + 2);
  for (std::size_t i = 1; i <= shape.size(); ++i) {
    if (shape.end()[-i] != 1) all.end()[-i] = strides.end()[-i];
  }
  return {{all.begin(), all.end() - 2}, {all.end()[-2], all.back()}};
}

cpu::MatrixStack input_stack(const Operands& io, int i, const Ints& perm, const Shape& stack) {
  const Shape stored = io.shape(i);
  return as_stack(permuted(stored, perm), permuted(strides_of(stored), perm), stack);
}

/// The output is stored as the transposition by `perm` of a result of that `shape`.
cpu::MatrixStack output_stack(const Shape& shape, const Ints& perm, const Shape& stack) {
  Shape strides = strides_of(permuted(shape, perm));
  const Shape stored = strides;
  for (std::size_t i = 0; i < perm.size(); ++i) strides[perm[i]] = stored[i];
  return as_stack(shape, strides, stack);
}

/// Both operands have at least two axes.
struct MatMul final : Operator {
  Ints perm_a;
  Ints perm_b;
  Ints perm_y;

  explicit MatMul(const Attributes& a)
      : perm_a(a.ints("perm_a")), perm_b(a.ints("perm_b")), perm_y(a.ints("perm_y")) {}

  Dims result(const Operands& io) const {
    return product_of(permuted(io.dims(0), perm_a), permuted(io.dims(1), perm_b));
  }

  void infer(Inference& io) const override {
    io.set(0, io.common_dtype(0, 1), permuted(result(io), perm_y));
  }

  Kernel prepare(Binding& io) const override {
    if (io.out_size() == 0) return {};
    const Shape y = to_shape(result(io));
    const Shape stack(y.begin(), y.end() - 2);
    const Index depth = io.dims(0).back().value();
    const cpu::StackedProduct product(
        io.kernels(),
        {stack, y.end()[-2], depth, y.back(), input_stack(io, 0, perm_a, stack),
         input_stack(io, 1, perm_b, stack), output_stack(y, perm_y, stack)},
        io.threads());
    io.scratch(product.scratch_bytes());
    io.describe("gemm", (Dim(io.out_size()) * depth).value());
    return [product](const Frame& f) {
      product.run(f.pool, f.in<float>(0), f.in<float>(1), f.out<float>(), f.scratch());
    };
  }
};

/// `softmax(scale * a * b + mask) * v`, from the inputs a, b, v and mask.
struct Attention final : Operator {
  MatMul scores;
  Ints perm_v;
  Ints perm_y;
  float scale;
  bool zeroes_nan;

  explicit Attention(const Attributes& a)
      : scores(a),
        perm_v(a.ints("perm_v")),
        perm_y(a.ints("perm_y")),
        scale(a.real("scale")),
        zeroes_nan(a.has("zeroes_nan")) {}

  Dims weights(const Operands& io) const {
    return io.has(3) ? broadcast(scores.result(io), io.dims(3)) : scores.result(io);
  }

  Dims result(const Operands& io) const {
    return product_of(weights(io), permuted(io.dims(2), perm_v));
  }

  void infer(Inference& io) const override {
    io.set(0, io.common_dtype(0, 3), permuted(result(io), perm_y));
  }

  Kernel prepare(Binding& io) const override {
    if (io.out_size() == 0) return {};
    const Shape y = to_shape(result(io));
    const Shape stack(y.begin(), y.end() - 2);
    const Index depth = io.dims(0).back().value();
    const Index keys = weights(io).back().value();
    const auto attention = std::make_shared<cpu::Attention>(
        io.kernels(),
        cpu::Attention::Problem{
            stack, y.end()[-2], depth, keys, y.back(), scale,
            input_stack(io, 0, scores.perm_a, stack), input_stack(io, 1, scores.perm_b, stack),
            input_stack(io, 2, perm_v, stack),
            io.has(3) ? input_stack(io, 3, {}, stack) : cpu::MatrixStack(),
            output_stack(y, perm_y, stack), zeroes_nan},
        io.threads());
    io.scratch(attention->scratch_bytes());
    io.describe("attention", (Dim(io.out_size() / y.back()) * keys * (depth + y.back())).value());
    return [attention](const Frame& f) {
      attention->run(
          f.pool, {f.in<float>(0), f.in<float>(1), f.in<float>(2), f.in<float>(3), f.out<float>()},
          f.scratch());
    };
  }
};

}  // namespace

Table stacked_layers_table() {
  return {
      define<MatMul>("skerry.MatMul", {2}),
      define<Attention>("skerry.Attention", {3, 4}),
  };
}

}  // namespace skerry::ops
