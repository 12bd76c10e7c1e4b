#include "backends/cpu/gemm/paired_sum.h"

#include <cmath>
#include <numeric>

namespace skerry::cpu {
namespace {

/// Where the parts of balanced weights start, after the panels.
struct PairLayout {
  PairLayout(Index depth, const Panels& panels)
      : scales(paired_depth(depth) * panels.padded_total()),
        corrections(scales + panels.padded_total()),
        factors(corrections + panels.padded_total()),
        suits(factors + round_up(depth + memory_alignment, 16)),
        size(round_up(suits + 1 + 2 * (paired_depth(depth) + panels.padded_total()), 16)) {}

  Index in_tail(Index offset) const { return offset - scales; }

  Index scales;       // For each column
  Index corrections;  // For each column
  Index factors;      // For each channel
  Index suits;        // 1 or 0; memory to balance in follows it
  Index size;
};

/// Smaller sizes are not brought up to 1, since two such factors could overflow together.
constexpr float least_balanced_size = 0x1p-60F;

/// The power of two that brings a mean of that size close to 1.
float power_for(float mean) {
  int exponent = 0;
  std::frexp(std::max(mean, least_balanced_size) * 0.9F, &exponent);
  return std::ldexp(1.0F, -exponent);
}

Index total_length(std::span<const Run> runs) {
  return std::transform_reduce(runs.begin(), runs.end(), Index{0}, std::plus(),
                               [](Run run) { return run.length; });
}

/// Joins runs that follow each other in memory.
std::vector<Run> joined(std::span<const Run> runs) {
  std::vector<Run> longer;
  for (const Run run : runs) {
    if (!longer.empty() && longer.back().offset + longer.back().length == run.offset) {
      longer.back().length += run.length;
    } else {
      longer.push_back(run);
    }
  }
  return longer;
}

}  // namespace

Index paired_size(const Panels& panels, Index depth) { return PairLayout(depth, panels).size; }

bool balance_weights(const KernelSet& kernels, ThreadPool& pool, const Panels& panels, Index depth,
                     float* packed) {
  const PairKernels& k = *kernels.pairs;
  const PairLayout layout(depth, panels);
  const Index rows = paired_depth(depth);
  const Index columns = panels.first(panels.count() - 1) + panels.columns(panels.count() - 1);
  float* const scales = packed + layout.scales;
  float* const factors = packed + layout.factors;
  float* const by_row = packed + layout.suits + 1;
  float* const row_sizes = by_row + rows;
  float* const by_column = row_sizes + rows;
  float* const present = by_column + panels.padded_total();
  std::fill(scales, packed + layout.size, 0.0F);
  std::fill_n(by_row, rows, 1.0F);

  const auto measure_columns = [&](Index i) {
    const Index first = panels.first(i);
    k.column_sizes(packed + first * rows, rows, panels.padded(i), by_row, scales + first);
    for (Index c = first; c < panels.first(i + 1); ++c)
      by_column[c] = power_for(scales[c] /= static_cast<float>(depth));
  };
  for (Index i = 0; i < panels.count(); ++i) {
    float* panel = packed + panels.first(i) * rows;
    const Index padded = panels.padded(i);
    std::fill(panel + depth * padded, panel + rows * padded, 0.0F);
    measure_columns(i);
    k.row_sizes(panel, rows, padded, by_column + panels.first(i), row_sizes);
  }
  const auto is_moderate = [](float size) { return size < 1 / least_balanced_size; };
  if (!std::all_of(scales, scales + columns, is_moderate)) {
    std::fill_n(scales, panels.padded_total(), 1.0F);
    std::fill_n(factors, depth, 1.0F);
    return false;
  }

  Index live_rows = 0;
  for (Index row = 0; row < depth; ++row) {
    const float mean = row_sizes[row] / static_cast<float>(columns);
    by_row[row] = (row % 6 == 1 ? -1.0F : 1.0F) * power_for(mean);
    factors[row] = mean > 0 ? 1 / by_row[row] : 0;
    live_rows += mean >= least_balanced_size;
  }
  parallel_for(pool, panels.count(), 2 * rows * panels.widest(), [&](Index i) {
    const Index first = panels.first(i);
    measure_columns(i);
    k.balance_panel(packed + first * rows, rows, panels.padded(i), by_row, by_column + first,
                    packed + layout.corrections + first, present + first);
  });
  bool suits = true;
  for (Index c = 0; c < columns; ++c) {
    const Index missing = live_rows - static_cast<Index>(present[c]);
    suits &= scales[c] < least_balanced_size || missing <= depth / 32;
    scales[c] = scales[c] > 0 ? 1 / by_column[c] : 0;
  }
  packed[layout.suits] = suits ? 1 : 0;
  return suits;
}

void unbalance_panel(const Panels& panels, Index depth, const float* packed, Index panel,
                     float* out) {
  const PairLayout layout(depth, panels);
  const float* in = packed + panels.first(panel) * paired_depth(depth);
  const float* scales = packed + layout.scales + panels.first(panel);
  for (Index k = 0, padded = panels.padded(panel); k < depth; ++k) {
    for (Index c = 0; c < padded; ++c) *out++ = *in++ * scales[c] * packed[layout.factors + k];
  }
}

PairedSum::PairedSum(const KernelSet& kernels, std::span<const Run> runs, Index columns)
    : kernels_(kernels),
      runs_(joined(runs)),
      depth_(total_length(runs_)),
      panels_(panels_for(kernels, columns, true)),
      sum_(std::array{Run{0, paired_depth(depth_)}}, kernels.pairs->multiply, 3),
      // An odd number of cache lines, so that a tile's rows fall into different sets.
      pitch_((divide_up(sum_.depth() + 4 * Index{kernels.lanes}, 16) | 1) * 16) {}

void PairedSum::reserve(ScratchLayout& layout, Index rows) {
  staged_ = layout.add<float>(rows * pitch_);
  pointers_ = layout.add<const float*>(rows);
  balances_ = layout.add<RowBalance>(rows);
  are_all_paired_ = layout.add<bool>(1);
  partial_ = layout.add<float>(sum_.partial_size(rows, panels_));
}

void PairedSum::stage(const float* const* rows, Index count, const float* tail, std::byte* scratch,
                      Index shift) const {
  const PairLayout layout(depth_, panels_);
  const Product source = {rows, count, shift, runs_.data(), std::ssize(runs_)};
  RowBalance* balances = balances_.in(scratch);
  *are_all_paired_.in(scratch) =
      kernels_.pairs->balance_rows(source, tail + layout.in_tail(layout.factors),
                                   {staged_.in(scratch), pitch_}, depth(), balances);
  if (tail[layout.in_tail(layout.suits)] == 0) {
    for (RowBalance& row : std::span(balances, count)) row.is_paired = false;
    *are_all_paired_.in(scratch) = false;
  }
  point_at_rows(pointers_.in(scratch), staged_.in(scratch), pitch_, count);
}

void PairedSum::multiply(Product product, const float* tail, Index column, std::byte* scratch,
                         const float* weights_end, float* widened) const {
  const PairLayout layout(depth_, panels_);
  product.rows = pointers_.in(scratch);
  product.balance = {balances_.in(scratch), tail + layout.in_tail(layout.corrections) + column,
                     tail + column, *are_all_paired_.in(scratch)};
  sum_.multiply(kernels_, product, partial_.in(scratch), weights_end, widened);
}

}  // namespace skerry::cpu
