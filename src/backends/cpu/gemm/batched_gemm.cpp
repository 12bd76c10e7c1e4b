#include "backends/cpu/gemm/batched_gemm.h"

namespace skerry::cpu {

BatchedGemm::BatchedGemm(const KernelSet& kernels, Problem problem, int threads)
    : ThreadedKernel(kernels, threads), problem_(std::move(problem)) {
  const Index matrices = element_count(problem_.batch);
  threads_ = worthwhile_threads(kernels,
                                static_cast<double>(matrices * problem_.rows * problem_.columns) *
                                    static_cast<double>(problem_.depth),
                                threads);
  // Each block of rows packs the right operand again, so blocks are as large as L2 allows.
  const Index fit = l2_floats() / 2 / std::max<Index>(problem_.depth, 1);
  tiling_ = Tiling(problem_.rows, std::clamp<Index>(fit, 96, 4096), panels_.count(),
                   matrices >= threads_ ? 1 : threads_, problem_.columns > problem_.rows);
  pointers_ = layout_.add<const float*>(tiling_.tallest());
  packed_ = layout_.add<float>(problem_.depth * panels_.widest());
  partial_ = layout_.add<float>(sum_.partial_size(tiling_.tallest(), panels_));
}

void BatchedGemm::run(ThreadPool& pool, const float* a, const float* b, float* y,
                      std::byte* scratch) const {
  for_tasks(pool, scratch, element_count(problem_.batch) * tiling_.tasks(),
            [&](Index index, std::byte* mine) {
              const Index task = index % tiling_.tasks();
              run_block(index / tiling_.tasks(), tiling_.rows_of(task), tiling_.panels_of(task), a,
                        b, y, mine);
            });
}

void BatchedGemm::run_rows(Span rows, const float* a, const float* b, float* y,
                           std::byte* scratch) const {
  for_images(rows, problem_.rows, [&](Index matrix, Span own) {
    for_parts(own, tiling_.tallest(), [&](Span block) {
      run_block(matrix, block, {0, panels_.count()}, a, b, y, scratch);
    });
  });
}

void BatchedGemm::run_block(Index matrix, Span rows, Span panels, const float* a, const float* b,
                            float* y, std::byte* scratch) const {
  const Problem& p = problem_;
  const float* left = a + p.a.offset(p.batch, matrix) + rows.begin * p.a.matrix.row_stride;
  float* out = y + p.y.offset(p.batch, matrix) + rows.begin * p.y.matrix.row_stride;
  point_at_rows(pointers_.in(scratch), left, p.a.matrix.row_stride, rows.size());
  for (Index panel = panels.begin; panel < panels.end; ++panel) {
    pack_panel(kernels_, panels_, panel, b + p.b.offset(p.batch, matrix), p.b.matrix, p.depth,
               packed_.in(scratch));
    const Product product = {
        .rows = pointers_.in(scratch),
        .row_count = rows.size(),
        .panel = packed_.in(scratch),
        .columns = panels_.columns(panel),
        .out = {out + panels_.first(panel), p.y.matrix.row_stride},
    };
    sum_.multiply(kernels_, product, partial_.in(scratch));
  }
}

}  // namespace skerry::cpu
