#include "backends/cpu/gemm/point_products.h"

namespace skerry::cpu {

PointLayout::PointLayout(const KernelSet& kernels, Index points, Index depth, Index columns,
                         bool is_paired)
    : points(points),
      depth(depth),
      is_paired(is_paired),
      panels(panels_for(kernels, columns, is_paired)),
      size(points * (is_paired ? paired_size(panels, depth) : depth * panels.padded_total())) {}

PointProducts::PointProducts(const KernelSet& kernels, Index points, std::span<const Run> runs,
                             Index columns, bool is_paired)
    : kernels_(kernels), sum_(runs), layout_(kernels, points, sum_.depth(), columns, is_paired) {
  if (is_paired) paired_.emplace(kernels, runs, columns);
}

void PointProducts::reserve(ScratchLayout& scratch, Index rows) {
  plane_ = plane_size(rows * layout_.panels.widest());
  sums_ = scratch.add<float>(layout_.points * plane_);
  if (!paired_) {
    partial_ = scratch.add<float>(sum_.partial_size(rows, layout_.panels));
    return;
  }
  ScratchLayout one;
  paired_->reserve(one, rows);
  staged_bytes_ = one.bytes();
  staged_ = scratch.add<std::byte>(layout_.points * staged_bytes_);
}

void PointProducts::stage(const Inputs& x, const float* weights, std::byte* scratch) const {
  for (Index point = 0; paired_ && point < layout_.points; ++point) {
    paired_->stage(x.rows, x.count, weights + layout_.tail(point), staged(point, scratch),
                   point * x.plane);
  }
}

Rows PointProducts::multiply(const Inputs& x, const float* weights, Index panel, std::byte* scratch,
                             const float* weights_end) const {
  const Index padded = layout_.panels.padded(panel);
  const Index stride = layout_.stride(panel);
  for (Index point = 0; point < layout_.points; ++point) {
    Product product = {
        .rows = x.rows,
        .row_count = x.count,
        .panel = weights + layout_.start(panel) + point * stride,
        .columns = padded,
        .out = {sums_.in(scratch) + point * plane_, padded},
    };
    if (!paired_) {
      product.shift = point * x.plane;
      for (int i = 0; i < 2 && weights_end == nullptr; ++i) {
        product.lookahead[i] = part_of(x.ahead[i], layout_.panels.count() * layout_.points,
                                       panel * layout_.points + point);
      }
      sum_.multiply(kernels_, product, partial_.in(scratch), weights_end);
      continue;
    }
    const Index half = padded * layout_.depth / 2;
    const float* next =
        point + 1 < layout_.points ? product.panel + stride : weights + layout_.start(panel + 1);
    product.lookahead[0] = lookahead(next, half);
    product.lookahead[1] = lookahead(next + half, half);
    paired_->multiply(product, weights + layout_.tail(point), layout_.panels.first(panel),
                      staged(point, scratch), nullptr);
  }
  return {sums_.in(scratch), plane_};
}

}  // namespace skerry::cpu
