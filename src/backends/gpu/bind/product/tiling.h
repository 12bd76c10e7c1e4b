#pragma once

// How a product is divided among blocks and threads.

#include "backends/gpu/driver/driver.h"

namespace skerry::gpu {

struct Tile {
  int rows;  ///< Of a block
  int columns;
  int depth;
  int thread_rows;  ///< Of a thread, or on matrix units of a subgroup
  int thread_columns;
  int slices = 1;    ///< Groups of threads that share the depth
  int resident = 1;  ///< Blocks that a compute unit should hold at once

  bool operator==(const Tile&) const = default;
};

struct Tiling {
  Tile tile;
  Index splits = 1;  ///< Blocks that share the depth
};

/// A product's sizes, and what multiplies it.
struct ProductSizes {
  Index batches;
  Index rows;
  Index columns;
  Index depth;
  std::optional<MatrixTile> unit;  ///< None for the float32 kernel
  bool is_tf32 = false;
};

int threads_of(const Tile& tile, const ProductSizes& sizes, const DeviceInfo& device);

/// Those that the device has the threads and the shared memory for.
std::vector<Tile> usable_tiles(const ProductSizes& sizes, const DeviceInfo& device);

/// The quickest by a model of the device. It depends on nothing else, so results never change from
/// run to run.
Tiling choose_tiling(const ProductSizes& sizes, const DeviceInfo& device);

/// The time with that tiling, in cycles of a compute unit.
double estimated_cycles(const ProductSizes& sizes, const DeviceInfo& device);

/// The same for launches, one after the other, that only move this many floats in all.
double streaming_cycles(int launches, Index floats, const DeviceInfo& device);

/// What is set here overrules the model. For tests, and for measuring the model's constants.
struct ForcedChoices {
  std::optional<Tiling> tiling;
  std::optional<bool> winograd;
};
ForcedChoices& forced_choices();

}  // namespace skerry::gpu
