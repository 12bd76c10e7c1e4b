#include "backends/cpu/attention/attention.h"

#include <cmath>

namespace skerry::cpu {
namespace {

using Layout = ops::Attention::Layout;

/// With more queries, packing the keys pays.
constexpr Index most_unpacked_queries = 8;

/// Makes the last axis of the batch the queries, if there is one query and that axis shares keys.
Layout with_heads_as_queries(Layout p) {
  if (p.queries != 1 || p.sharing_heads() == 1) return p;
  p.queries = std::exchange(p.batch.back(), 1);
  for (MatrixBatch* x : {&p.q, &p.mask, &p.y}) {
    if (!x->strides.empty()) x->matrix.row_stride = x->strides.back();
  }
  return p;
}

}  // namespace

Attention::Attention(const KernelSet& kernels, const ops::Attention& op, Layout layout, int threads)
    : ThreadedKernel(kernels, threads),
      op_(op),
      p_(with_heads_as_queries(std::move(layout))),
      heads_(p_.sharing_heads()),
      packs_keys_(heads_ * p_.queries > most_unpacked_queries || p_.k.matrix.row_stride != 1),
      // Dense values of one panel's width are that panel already.
      packs_values_(p_.v.matrix.column_stride != 1 || p_.v.matrix.row_stride != p_.columns ||
                    Panels(kernels, p_.columns).widest() != p_.columns),
      keys_(right_operand(p_.depth, p_.keys, packs_keys_)),
      values_(right_operand(p_.keys, p_.columns, packs_values_)) {
  const Index matrices = element_count(p_.batch) / heads_;
  // Reading the keys costs about as much as eight more rows.
  const double macs = static_cast<double>(matrices * (heads_ * p_.queries + 8)) *
                      static_cast<double>(p_.keys * (p_.depth + p_.columns));
  threads_ = worthwhile_threads(kernels, macs, threads);
  const bool divides_well = matrices % threads_ == 0 || matrices > 4 * threads_ || !packs_keys_;
  shares_ = divides_well ? 1 : std::min<Index>(threads_, p_.queries);
}

void Attention::run(ThreadPool& pool, const Operands& o, std::byte* scratch) const {
  const Index tasks = element_count(p_.batch) / heads_ * shares_;
  for_tasks(pool, scratch, tasks, [&](Index task, std::byte* mine) {
    const Index first = task / shares_ * heads_;
    const float* keys = o.k + p_.k.offset(p_.batch, first);
    const float* values = o.v + p_.v.offset(p_.batch, first);
    if (packs_keys_) keys = pack(keys_, keys, p_.k.matrix, mine);
    if (packs_values_) values = pack(values_, values, p_.v.matrix, mine);
    for (Index head = first; head < first + heads_; ++head) {
      for (auto [row, end] = share(p_.queries, shares_, task % shares_); row < end; row += block_) {
        const auto at = [&](const MatrixBatch& x) {
          return x.offset(p_.batch, head) + row * x.matrix.row_stride;
        };
        const auto [mask_stride, mask_step] = p_.mask.matrix;
        attend({{o.q + at(p_.q), p_.q.matrix.row_stride},
                {o.mask != nullptr ? o.mask + at(p_.mask) : nullptr, mask_stride, mask_step},
                {o.y + at(p_.y), p_.y.matrix.row_stride},
                std::min(block_, end - row),
                keys,
                values},
               mine);
      }
    }
  });
}

void Attention::attend(const Block& b, std::byte* scratch) const {
  const OutputRows scores = {scores_.in(scratch), keys_.panels.padded_total()};
  if (packs_keys_) {
    multiply(b.queries, b.rows, keys_, b.keys, scores, scratch);
  } else {
    kernels_.layers->dot_rows(b.queries, b.rows, {b.keys, p_.k.matrix.column_stride}, p_.keys,
                              p_.depth, scores,
                              lookahead(b.values, packs_values_ ? 0 : p_.keys * p_.columns));
  }
  float* factors = factors_.in(scratch);
  kernels_.exponentials(scores, op_.scale, b.mask, b.rows, p_.keys, factors);
  for (Index r = 0; op_.zeroes_nan && r < b.rows; ++r) {
    // One NaN makes the whole row NaN through its sum.
    if (!std::isnan(factors[r])) continue;
    std::fill_n(scores.data + r * scores.stride, p_.keys, 0.0F);
    factors[r] = 1;
  }
  multiply({scores.data, scores.stride}, b.rows, values_, b.values, b.y, scratch);
  kernels_.arithmetic(Arithmetic::multiply, {}, {b.y.data, b.y.stride}, {factors, 1, 0}, b.y,
                      b.rows, p_.columns);
}

Attention::RightOperand Attention::right_operand(Index depth, Index columns, bool is_packed) {
  const Panels panels(kernels_, columns);
  return {panels, BlockedSum(depth),
          layout_.add<float>(is_packed ? depth * panels.padded_total() : 0)};
}

const float* Attention::pack(const RightOperand& right, const float* matrix, MatrixStrides strides,
                             std::byte* scratch) const {
  const Index depth = right.sum.depth();
  for (Index panel = 0; panel < right.panels.count(); ++panel) {
    pack_panel(kernels_, right.panels, panel, matrix, strides, depth,
               right.packed.in(scratch) + right.panels.first(panel) * depth);
  }
  return right.packed.in(scratch);
}

void Attention::multiply(Rows left, Index rows, const RightOperand& right, const float* panels,
                         OutputRows out, std::byte* scratch) const {
  point_at_rows(pointers_.in(scratch), left.data, left.stride, rows);
  for (Index panel = 0; panel < right.panels.count(); ++panel) {
    const Index column = right.panels.first(panel);
    const Product product = {
        .rows = pointers_.in(scratch),
        .row_count = rows,
        .panel = panels + column * right.sum.depth(),
        .columns = right.panels.columns(panel),
        .out = {out.data + column, out.stride},
    };
    right.sum.multiply(kernels_, product, partial_.in(scratch));
  }
}

}  // namespace skerry::cpu
