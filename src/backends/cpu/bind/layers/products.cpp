// The kernels of products of computed operands.

#include "core/ops/lowered/products.h"

#include "backends/cpu/attention/attention.h"
#include "backends/cpu/bind/binders.h"
#include "backends/cpu/lower/packed_layers.h"
#include "backends/cpu/quantized/batched_byte_gemm.h"
#include "core/passes/quantized/rules.h"

namespace skerry::cpu {
namespace {

MatrixBatch input_batch(const Binding& io, int i, const Ints& perm, const Shape& batch) {
  return ops::operand_matrices(io.shape(i), perm, batch);
}

BatchedGemm::Problem problem_of(const ops::BatchedMatMul& op, const Binding& io) {
  const Shape y = to_shape(op.result(io));
  const Shape batch(y.begin(), y.end() - 2);
  return {batch,
          y.end()[-2],
          io.dims(0).back().value(),
          y.back(),
          input_batch(io, 0, op.perm_a, batch),
          input_batch(io, 1, op.perm_b, batch),
          ops::result_matrices(y, op.perm_y, batch)};
}

/// An attention that is not one node is then a chain, whose scores stay in the cache all the same.
void slice_matmul(const ops::BatchedMatMul& op, const BatchedGemm::Problem& p, Binding& io) {
  const BatchedGemm alone(io.kernels(), p, 1);
  const Index matrices = element_count(p.batch);
  const bool reads_in_order = op.perm_a.empty() && io.size(0) == matrices * p.rows * p.depth;
  io.slice({.images = matrices,
            .lines = {.size = p.rows, .out = p.rows},
            .unit = 24,  // Each call packs the right operand again
            .windowed = reads_in_order ? 0 : -1,
            .scratch_bytes = alone.scratch_bytes(),
            .kernel =
                [alone](const Frame& f, Index begin, Index end) {
                  alone.run_rows({begin, end}, f.in<float>(0), f.in<float>(1), f.out<float>(),
                                 f.scratch());
                },
            .weight_bytes = p.depth * p.columns * Index{sizeof(float)},
            .is_ordered = op.perm_y.empty()});
}

Kernel bind_matmul(const ops::BatchedMatMul& op, Binding& io) {
  if (io.out_size() == 0) return {};
  const BatchedGemm::Problem problem = problem_of(op, io);
  if (io.is_worth_slicing()) slice_matmul(op, problem, io);
  const BatchedGemm product(io.kernels(), problem, io.threads());
  io.scratch(product.scratch_bytes());
  io.describe("gemm", (io.dims(0).back() * io.out_size()).value());
  return [product](const Frame& f) {
    product.run(f.pool, f.in<float>(0), f.in<float>(1), f.out<float>(), f.scratch());
  };
}

BatchedByteGemm::Operands byte_operands(const ByteMatMul& op, const Frame& f) {
  using enum ByteMatMul::Input;
  const float* factor = f.in<float>(scale);
  return {f.in<Byte>(a),
          f.in<Byte>(b),
          *f.in<Byte>(a_zero),
          *f.in<Byte>(b_zero),
          factor != nullptr ? std::optional(*factor) : std::nullopt,
          op.range,
          f.out()};
}

/// Scaled sums must not wrap around. So one that could is made in parts, which are added in int64.
Kernel bind_deep_byte_matmul(const ByteMatMul& op, Binding& io, const BatchedGemm::Problem& whole) {
  std::vector<BatchedByteGemm> parts;
  for (Index first = 0; first < whole.depth; first += passes::deepest_sum) {
    BatchedGemm::Problem part = whole;
    part.depth = std::min(passes::deepest_sum, whole.depth - first);
    parts.emplace_back(io.kernels(), part, io.threads());
  }
  const Index count = io.out_size();
  ScratchLayout layout;
  const auto totals = layout.add<Index>(count);
  const auto sums = layout.add<std::int32_t>(count);
  const auto floats = layout.add<float>(count);
  io.scratch(layout.bytes() + std::max(parts[0].scratch_bytes(), parts.back().scratch_bytes()));
  io.describe(parts[0].name(), (Dim(count) * whole.depth).value());
  return [=, &op, &integers = *io.kernels().integers](const Frame& f) {
    BatchedByteGemm::Operands o = byte_operands(op, f);
    const float scale = *o.scale;
    o = {o.a, o.b, o.a_zero, o.b_zero, {}, {}, sums.in(f.scratch())};
    const std::span total(totals.in(f.scratch()), count);
    std::ranges::fill(total, 0);
    for (Index i = 0; i < std::ssize(parts); ++i) {
      o.a += i > 0 ? passes::deepest_sum : 0;
      o.b += i > 0 ? passes::deepest_sum * whole.b.matrix.row_stride : 0;
      parts[i].run(f.pool, o, f.scratch(layout.bytes()));
      for (Index k = 0; k < count; ++k) total[k] += sums.in(f.scratch())[k];
    }
    float* y = op.range ? floats.in(f.scratch()) : f.out<float>();
    for (Index k = 0; k < count; ++k) y[k] = static_cast<float>(total[k]) * scale;
    if (op.range) integers.quantize(y, 1, *op.range, f.out<Byte>(), count);
  };
}

Kernel bind_byte_matmul(const ByteMatMul& op, Binding& io) {
  if (io.out_size() == 0) return {};
  const BatchedGemm::Problem problem = problem_of(op.product, io);
  if (io.has(ByteMatMul::scale) && problem.depth > passes::deepest_sum)
    return bind_deep_byte_matmul(op, io, problem);
  const BatchedByteGemm product(io.kernels(), problem, io.threads());
  io.scratch(product.scratch_bytes());
  io.describe(product.name(), (Dim(io.out_size()) * problem.depth).value());
  return [product, &op](const Frame& f) { product.run(f.pool, byte_operands(op, f), f.scratch()); };
}

Kernel bind_attention(const ops::Attention& op, Binding& io) {
  using enum ops::Attention::Input;
  const ops::Attention::Layout p = op.layout(io, io.stored_shape(keys), io.stored_shape(values));
  if (io.out_size() == 0) return {};
  const auto attention = std::make_shared<Attention>(io.kernels(), op, p, io.threads());
  io.scratch(attention->scratch_bytes());
  io.describe("attention",
              (Dim(io.out_size() / p.columns) * p.keys * (p.depth + p.columns)).value());
  return [attention](const Frame& f) {
    attention->run(f.pool,
                   {f.in<float>(queries), f.in<float>(keys), f.in<float>(values), f.in<float>(mask),
                    f.out<float>()},
                   f.scratch());
  };
}

}  // namespace

Binders batched_product_binders() {
  return {binder<ops::BatchedMatMul, bind_matmul>(), binder<ByteMatMul, bind_byte_matmul>(),
          binder<ops::Attention, bind_attention>()};
}

}  // namespace skerry::cpu
