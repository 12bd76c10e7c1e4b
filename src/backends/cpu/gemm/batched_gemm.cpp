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
  const Problem& p = problem_;
  for_tasks(
      pool, scratch, element_count(p.batch) * tiling_.tasks(), [&](Index task, std::byte* mine) {
        const Index matrix = task / tiling_.tasks();
        const Span rows = tiling_.rows_of(task % tiling_.tasks());
        const float* left = a + p.a.offset(p.batch, matrix) + rows.begin * p.a.matrix.row_stride;
        float* out = y + p.y.offset(p.batch, matrix) + rows.begin * p.y.matrix.row_stride;
        point_at_rows(pointers_.in(mine), left, p.a.matrix.row_stride, rows.size());
        for (auto [panel, end] = tiling_.panels_of(task % tiling_.tasks()); panel < end; ++panel) {
          pack_panel(kernels_, panels_, panel, b + p.b.offset(p.batch, matrix), p.b.matrix, p.depth,
                     packed_.in(mine));
          const Product product = {
              .rows = pointers_.in(mine),
              .row_count = rows.size(),
              .panel = packed_.in(mine),
              .columns = panels_.columns(panel),
              .out = {out + panels_.first(panel), p.y.matrix.row_stride},
          };
          sum_.multiply(kernels_, product, partial_.in(mine));
        }
      });
}

}  // namespace skerry::cpu
