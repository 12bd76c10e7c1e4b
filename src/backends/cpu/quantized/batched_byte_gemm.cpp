#include "backends/cpu/quantized/batched_byte_gemm.h"

namespace skerry::cpu {

BatchedByteGemm::BatchedByteGemm(const KernelSet& kernels, BatchedGemm::Problem problem,
                                 int threads)
    : ThreadedKernel(kernels, threads), problem_(std::move(problem)) {
  const Index matrices = element_count(problem_.batch);
  threads_ = worthwhile_threads(kernels,
                                static_cast<double>(matrices * problem_.rows * problem_.columns) *
                                    static_cast<double>(words_),
                                threads);
  // Each block of rows packs the right operand again, so blocks are as large as L2 allows.
  const Index width = panels_.widest();
  tiling_ = Tiling(problem_.rows, std::max<Index>(l2_floats() / 2 / (words_ + 2 * width), 96),
                   panels_.count(), matrices >= threads_ ? 1 : threads_,
                   problem_.columns > problem_.rows);
  const Index rows = tiling_.tallest() + 1;  // A row of ones follows the block's
  pointers_ = layout_.add<const float*>(rows);
  left_ = layout_.add<float>(rows * words_);
  right_ = layout_.add<float>(width * words_);
  packed_ = layout_.add<float>(words_ * width);
  row_terms_ = layout_.add<float>(rows * width);
  column_sums_ = layout_.add<float>(width);
  scales_ = layout_.add<float>(width);
  sums_ = layout_.add<float>(rows * width);
}

void BatchedByteGemm::stage(ByteRows in, int zero, int shift, float* out, Index rows) const {
  for (Index r = 1; r <= rows && words_ > 0; ++r) out[r * words_ - 1] = 0;
  const OutputBytes to = {reinterpret_cast<Byte*>(out), words_ * Index{sizeof(float)}};
  quads_ ? integers_.shift(in, shift, to, rows, problem_.depth)
         : integers_.to_shorts(in, zero, to, rows, problem_.depth);
}

void BatchedByteGemm::pack(const Operands& o, const Byte* b, Index panel,
                           std::byte* scratch) const {
  const auto [row_stride, column_stride] = problem_.b.matrix;
  const Index columns = panels_.columns(panel);
  b += panels_.first(panel) * column_stride;
  if (column_stride == 1 || columns == 1) {
    return integers_.interleave({b, row_stride}, quads_ ? 128 : o.b_zero, quads_,
                                packed_.in(scratch), problem_.depth, columns);
  }
  stage({b, column_stride}, o.b_zero, 128, right_.in(scratch), columns);
  kernels_.transpose({right_.in(scratch), words_}, {packed_.in(scratch), panels_.padded(panel)},
                     columns, words_);
}

void BatchedByteGemm::run_task(const Operands& o, Index matrix, Index task,
                               std::byte* scratch) const {
  const BatchedGemm::Problem& p = problem_;
  const Span rows = tiling_.rows_of(task);
  const Index width = panels_.widest();
  // The zero points of the bytes as they are multiplied.
  const int shift = integers_.signed_quads ? 128 : 0;
  const int a_zero = quads_ ? o.a_zero - shift : 0;
  const int b_zero = quads_ ? o.b_zero - 128 : 0;

  auto* left = reinterpret_cast<Byte*>(left_.in(scratch));
  const Index pitch = words_ * Index{sizeof(float)};
  const Index stride = p.a.matrix.row_stride;
  stage({o.a + p.a.offset(p.batch, matrix) + rows.begin * stride, stride}, o.a_zero, shift,
        left_.in(scratch), rows.size());
  std::fill_n(left + rows.size() * pitch, pitch, 1);
  point_at_bytes(pointers_.in(scratch), left, pitch, rows.size() + 1);
  std::fill_n(scales_.in(scratch), width, o.scale.value_or(1));
  Rows row_terms;
  if (b_zero != 0) {
    integers_.spread_sums({left, pitch}, -b_zero, static_cast<int>(p.depth * a_zero * b_zero),
                          {row_terms_.in(scratch), width}, rows.size(), p.depth, width);
    row_terms = {row_terms_.in(scratch), width};
  }

  const Index element = o.range ? 1 : sizeof(float);
  for (auto [panel, end] = tiling_.panels_of(task); panel < end; ++panel) {
    pack(o, o.b + p.b.offset(p.batch, matrix), panel, scratch);
    Product product = {.rows = pointers_.in(scratch) + rows.size(),
                       .row_count = 1,
                       .panel = packed_.in(scratch),
                       .columns = panels_.columns(panel),
                       .out = {column_sums_.in(scratch), width}};
    Rescaling how;
    if (a_zero != 0) {
      sum_.multiply(kernels_, product, product.out.data);
      how = {.weight_sums = reinterpret_cast<const std::int32_t*>(product.out.data),
             .input_zero = a_zero};
    }
    if (o.scale) how.scale = scales_.in(scratch);

    const Index first =
        p.y.offset(p.batch, matrix) + rows.begin * p.y.matrix.row_stride + panels_.first(panel);
    const OutputBytes out = {static_cast<Byte*>(o.y) + first * element,
                             p.y.matrix.row_stride * element};
    const Epilogue nothing;
    const Requantization result = {how, o.range.value_or(ByteRange{}), out,
                                   o.range ? nullptr : &nothing};
    product.rows = pointers_.in(scratch);
    product.row_count = rows.size();
    product.out = {sums_.in(scratch), panels_.padded(panel)};
    product.partial = row_terms;
    product.requantization = o.scale ? &result : nullptr;
    sum_.multiply(kernels_, product, product.out.data);
    if (o.scale) continue;
    integers_.rescale({{product.out.data, product.out.stride}}, how,
                      {reinterpret_cast<float*>(out.data), p.y.matrix.row_stride}, rows.size(),
                      product.columns);
  }
}

void BatchedByteGemm::run(ThreadPool& pool, const Operands& operands, std::byte* scratch) const {
  const Index tasks = tiling_.tasks();
  for_tasks(pool, scratch, element_count(problem_.batch) * tasks, [&](Index task, std::byte* mine) {
    run_task(operands, task / tasks, task % tasks, mine);
  });
}

}  // namespace skerry::cpu
