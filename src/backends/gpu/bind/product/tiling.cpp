#include "backends/gpu/bind/product/tiling.h"

#include <algorithm>
#include <limits>

namespace skerry::gpu {
namespace {

constexpr Tile float_tiles[] = {
    {128, 128, 8, 8, 8, 1, 2}, {128, 64, 16, 8, 8, 1, 3}, {64, 64, 16, 8, 4, 1, 4},
    {64, 64, 32, 8, 4, 2, 2},  {64, 32, 32, 4, 4, 2, 2},  {32, 32, 32, 4, 4, 4, 2},
    {16, 32, 64, 4, 4, 8, 2},  {128, 16, 16, 4, 4, 1, 4}, {128, 8, 16, 4, 4, 2, 4}};

constexpr Tile unit_tiles[] = {{128, 128, 32, 64, 32, 1, 1},
                               {128, 64, 32, 32, 32, 1, 2},
                               {64, 64, 32, 32, 32, 1, 3},
                               {32, 32, 64, 16, 16, 1, 4}};

Index shared_bytes_of(const Tile& t, const ProductSizes& sizes, const DeviceInfo& device) {
  if (!sizes.unit) {
    return std::max(2 * t.depth * (t.rows + t.columns + 8),
                    t.slices > 1 ? t.slices * t.rows * t.columns : 0) *
           Index{sizeof(float)};
  }
  const Index element = sizes.is_tf32 ? 4 : 2;
  const auto side = [&](Index outer) {
    return std::max(outer * (t.depth * element + 16), t.depth * (outer + 8) * element);
  };
  const Index subgroups = threads_of(t, sizes, device) / device.subgroup;
  return 2 * (side(t.rows) + side(t.columns)) +
         subgroups * sizes.unit->rows * sizes.unit->columns * Index{sizeof(float)};
}

/// In cycles of a compute unit.
double estimated_time(const Tiling& tiling, const ProductSizes& sizes, const DeviceInfo& device) {
  const Tile& t = tiling.tile;
  const Index blocks = sizes.batches * divide_up(sizes.rows, t.rows) *
                       divide_up(sizes.columns, t.columns) * tiling.splits;
  const auto steps = static_cast<double>(divide_up(divide_up(sizes.depth, t.depth), tiling.splits));
  const Index each = divide_up(blocks, device.compute_units);
  const auto waves = static_cast<double>(divide_up(each, t.resident));
  const double macs = static_cast<double>(t.rows * t.columns) / (sizes.unit ? 1024 : 128);
  const double reads = sizes.unit ? 0 : 1.6 / t.thread_rows + 1.6 / t.thread_columns;
  const double step = t.depth * (macs * (1 + reads) + 0.04 * (t.rows + t.columns));
  double time = waves * (1500 + steps * 300) + static_cast<double>(each) * (steps + 1) * step;
  if (tiling.splits > 1)
    time += streaming_cycles(1, sizes.batches * sizes.rows * sizes.columns * tiling.splits, device);
  return time;
}

}  // namespace

int threads_of(const Tile& tile, const ProductSizes& sizes, const DeviceInfo& device) {
  const int owners = tile.rows / tile.thread_rows * (tile.columns / tile.thread_columns);
  return owners * (sizes.unit ? device.subgroup : tile.slices);
}

std::vector<Tile> usable_tiles(const ProductSizes& sizes, const DeviceInfo& device) {
  std::vector<Tile> tiles;
  for (Tile tile : sizes.unit ? std::span<const Tile>(unit_tiles) : float_tiles) {
    // A shallower tile needs less shared memory, and fewer threads to read it.
    const int least_depth = sizes.unit ? sizes.unit->depth : 4 * tile.slices;
    const int threads = threads_of(tile, sizes, device);
    const auto fits = [&] {
      return tile.depth <= threads && shared_bytes_of(tile, sizes, device) <= device.shared_bytes;
    };
    while (!fits() && tile.depth > least_depth) tile.depth /= 2;
    if (fits() && threads <= device.max_threads) tiles.push_back(tile);
  }
  return tiles;
}

Tiling choose_tiling(const ProductSizes& sizes, const DeviceInfo& device) {
  if (const std::optional<Tiling>& forced = forced_choices().tiling) return *forced;
  Tiling best = {};
  double least = std::numeric_limits<double>::infinity();
  for (const Tile& tile : usable_tiles(sizes, device)) {
    const Index steps = std::max<Index>(divide_up(sizes.depth, tile.depth), 1);
    const Index tiles =
        sizes.batches * divide_up(sizes.rows, tile.rows) * divide_up(sizes.columns, tile.columns);
    // The splits that just fill a whole number of blocks on each compute unit.
    for (int each = 0; each <= 2 * tile.resident; ++each) {
      const Tiling tiling = {tile,
                             std::clamp<Index>(each * device.compute_units / tiles, 1, steps)};
      const double time = estimated_time(tiling, sizes, device);
      if (time < least) std::tie(best, least) = std::pair(tiling, time);
    }
  }
  return best;
}

double estimated_cycles(const ProductSizes& sizes, const DeviceInfo& device) {
  return estimated_time(choose_tiling(sizes, device), sizes, device);
}

double streaming_cycles(int launches, Index floats, const DeviceInfo& device) {
  return 3500.0 * launches + static_cast<double>(floats) / 3 / device.compute_units;
}

ForcedChoices& forced_choices() {
  static ForcedChoices choices;
  return choices;
}

}  // namespace skerry::gpu
