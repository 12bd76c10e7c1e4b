#include "targets/nvdla/compiler/engines.h"

#include <limits>

namespace skerry::nvdla::compiler {
namespace {

/// The cost of one more tile, as bytes fetched. Each tile drains the pipeline and wakes the driver.
constexpr Index tile_penalty = 8192;

AxisTile tile_of(const WindowAxis& axis, IndexRange outputs) {
  const Index begin = outputs.first * axis.stride - axis.pad_begin;
  const Index end = begin + (outputs.count - 1) * axis.stride + reach(axis);
  const Index first = std::max<Index>(begin, 0);
  const Index last = std::min(end, axis.size);
  return {{first, last - first}, outputs, first - begin, end - last};
}

Index most_inputs(const std::vector<AxisTile>& tiles) {
  Index most = 0;
  for (const AxisTile& piece : tiles) most = std::max(most, piece.inputs.count);
  return most;
}

Index all_inputs(const std::vector<AxisTile>& tiles) {
  Index sum = 0;
  for (const AxisTile& piece : tiles) sum += piece.inputs.count;
  return sum;
}

/// Cuts the width into `columns` tiles, and the height into as few as fit beside `weight_banks`
/// banks of weights.
std::optional<Tiling> tile_with(const PlaneWindow& window, const WeightLayout& weights,
                                Index weight_banks, Index columns) {
  Tiling tiling;
  tiling.columns = cut(window.x, columns);
  tiling.rows = cut(window.y, 1);
  if (columns == 1 && all_inputs(tiling.rows) * all_inputs(tiling.columns) == 1) {
    // The hardware cannot address a single position of a larger plane. Include a second one, which
    // the stride skips.
    tiling.rows[0].inputs.count = std::min<Index>(window.y.size, 2);
    tiling.columns[0].inputs.count = std::min<Index>(window.x.size, 2);
  }
  const Index row = entries_per_slice(most_inputs(tiling.columns), weights.channels);
  const Index room = std::min((bank_count - weight_banks) * bank_entries / row, max_release);
  const WindowAxis& y = window.y;
  if (most_inputs(tiling.rows) > room) {
    if (room < reach(y)) return {};
    tiling.rows = cut(y, divide_up(y.out, (room - reach(y)) / y.stride + 1));
  }
  tiling.data_banks = divide_up(most_inputs(tiling.rows) * row, bank_entries);
  const Index all = banks_for(weights, weights.kernels);
  tiling.weight_banks = std::min(bank_count - tiling.data_banks, all);
  tiling.keeps_weights = tiling.weight_banks == all;
  return tiling;
}

Index price_of(const Tiling& tiling, const WeightLayout& weights) {
  const Index tiles = std::ssize(tiling.rows) * std::ssize(tiling.columns);
  const Index data =
      all_inputs(tiling.rows) * all_inputs(tiling.columns) * round_up(weights.channels, atom);
  // With room for one group of kernels only, the multipliers wait for each fetch.
  const Index waits = tiling.weight_banks < banks_for(weights, 2 * atom) ? 2 : 1;
  return data + weights.bytes() * (tiling.keeps_weights ? 1 : tiles * waits) + tiles * tile_penalty;
}

}  // namespace

std::vector<AxisTile> cut(const WindowAxis& axis, Index count) {
  std::vector<AxisTile> tiles;
  for (Index i = 0; i < count; ++i) {
    const Index first = axis.out * i / count;
    tiles.push_back(tile_of(axis, {first, axis.out * (i + 1) / count - first}));
  }
  return tiles;
}

Index banks_for(const WeightLayout& weights, Index count) {
  return divide_up(std::min(count, weights.kernels) * weights.kernel_bytes() + weight_margin,
                   bank_bytes);
}

Tiling tile(const PlaneWindow& window, const WeightLayout& weights) {
  std::optional<Tiling> best;
  Index best_price = std::numeric_limits<Index>::max();
  for (const Index resident : {weights.kernels, 2 * atom, atom}) {
    const Index banks = banks_for(weights, resident);
    for (Index columns = 1; banks < bank_count && columns * tile_penalty < best_price;
         columns = std::min(columns + divide_up(columns, 4), window.x.out)) {
      std::optional<Tiling> tiling = tile_with(window, weights, banks, columns);
      if (tiling && price_of(*tiling, weights) < best_price) {
        best_price = price_of(*tiling, weights);
        best = std::move(tiling);
      }
      if (columns == window.x.out) break;
    }
  }
  if (!best) {
    fail(
        "8 of its kernels, of {} weights each, and the input of one window do not fit the "
        "convolution buffer's {} KiB together",
        weights.kernel_bytes(), bank_count * bank_bytes / 1024);
  }
  return std::move(*best);
}

}  // namespace skerry::nvdla::compiler
