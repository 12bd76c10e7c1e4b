#include "backends/cpu/gemm/paired_sum.h"

#include <cmath>
#include <cstring>
#include <numeric>

namespace skerry::cpu {
namespace {

/// Where the parts of balanced weights start, after the panels.
struct PairLayout {
  PairLayout(Index depth, const Panels& panels)
      : scales(paired_depth(depth) * panels.padded_total()),
        corrections(scales + panels.padded_total()),
        factors(corrections + panels.padded_total()),
        size(factors + depth + memory_alignment) {}

  Index scales;       // For each column
  Index corrections;  // For each column
  Index factors;      // For each channel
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

std::optional<Tensor> pack_for_pairs(const KernelSet& kernels, ThreadPool& pool, Index depth,
                                     Index columns, FunctionRef<void(float*)> pack) {
  const PairKernels& k = *kernels.pairs;
  const Panels panels(kernels, columns, PairKernels::panel_vectors);
  const PairLayout layout(depth, panels);
  const Index rows = paired_depth(depth);
  Tensor packed(DType::f32, {layout.size});
  float* const all = packed.values<float>().data();
  std::fill(all + layout.scales, all + layout.size, 0.0F);
  pack(all);

  // Each panel moves up to make room for its rows of zeros, and the last goes first.
  std::vector<float> by_row(rows, 1);
  std::vector<float> by_column(panels.padded_total());
  std::vector<float> row_sizes(rows);
  const auto measure_columns = [&](Index i) {
    const Index first = panels.first(i);
    float* sizes = all + layout.scales + first;
    k.column_sizes(all + first * rows, rows, panels.padded(i), by_row.data(), sizes);
    for (Index c = 0; c < panels.padded(i); ++c)
      by_column[first + c] = power_for(sizes[c] /= static_cast<float>(depth));
  };
  for (Index i = panels.count(); i-- > 0;) {
    float* panel = all + panels.first(i) * rows;
    const Index padded = panels.padded(i);
    if (rows > depth)
      std::memmove(panel, all + panels.first(i) * depth, depth * padded * sizeof(float));
    std::fill(panel + depth * padded, panel + rows * padded, 0.0F);
    measure_columns(i);
    k.row_sizes(panel, rows, padded, &by_column[panels.first(i)], row_sizes.data());
  }
  const auto is_moderate = [](float size) { return size < 1 / least_balanced_size; };
  if (!std::all_of(all + layout.scales, all + layout.corrections, is_moderate)) return {};

  Index live_rows = 0;
  for (Index row = 0; row < depth; ++row) {
    const float mean = row_sizes[row] / static_cast<float>(columns);
    by_row[row] = (row % 6 == 1 ? -1.0F : 1.0F) * power_for(mean);
    all[layout.factors + row] = mean > 0 ? 1 / by_row[row] : 0;
    live_rows += mean >= least_balanced_size;
  }

  std::vector<float> present(panels.padded_total());
  parallel_for(pool, panels.count(), 2 * rows * panels.widest(), [&](Index i) {
    const Index first = panels.first(i);
    measure_columns(i);
    k.balance_panel(all + first * rows, rows, panels.padded(i), by_row.data(), &by_column[first],
                    all + layout.corrections + first, &present[first]);
  });
  for (Index c = 0; c < columns; ++c) {
    float& size = all[layout.scales + c];
    const Index missing = live_rows - static_cast<Index>(present[c]);
    if (size >= least_balanced_size && missing > depth / 32) return {};
    size = size > 0 ? 1 / by_column[c] : 0;
  }
  return packed;
}

PairedSum::PairedSum(const KernelSet& kernels, std::span<const Run> runs, Index columns)
    : kernels_(kernels),
      runs_(joined(runs)),
      panels_(kernels, columns, PairKernels::panel_vectors),
      sum_(std::array{Run{0, paired_depth(total_length(runs_))}}, kernels.pairs->multiply, 3),
      // An odd number of cache lines, so that a tile's rows fall into different sets.
      pitch_((divide_up(sum_.depth() + 4 * Index{kernels.lanes}, 16) | 1) * 16) {}

void PairedSum::reserve(ScratchLayout& layout, Index rows) {
  staged_ = layout.add<float>(rows * pitch_);
  pointers_ = layout.add<const float*>(rows);
  balances_ = layout.add<RowBalance>(rows);
  are_all_paired_ = layout.add<bool>(1);
  partial_ = layout.add<float>(sum_.partial_size(rows, panels_));
}

void PairedSum::stage(const float* const* rows, Index count, const float* weights,
                      std::byte* scratch) const {
  const Product source = {
      .rows = rows, .row_count = count, .runs = runs_.data(), .run_count = std::ssize(runs_)};
  *are_all_paired_.in(scratch) =
      kernels_.pairs->balance_rows(source, weights + PairLayout(depth(), panels_).factors,
                                   {staged_.in(scratch), pitch_}, depth(), balances_.in(scratch));
  point_at_rows(pointers_.in(scratch), staged_.in(scratch), pitch_, count);
}

void PairedSum::multiply(Product product, const float* weights, Index column, std::byte* scratch,
                         const float* weights_end) const {
  const PairLayout layout(depth(), panels_);
  product.rows = pointers_.in(scratch);
  product.balance = {balances_.in(scratch), weights + layout.corrections + column,
                     weights + layout.scales + column, *are_all_paired_.in(scratch)};
  sum_.multiply(kernels_, product, partial_.in(scratch), weights_end);
}

}  // namespace skerry::cpu
