#include "backends/gpu/bind/tensor/strided_copy.h"

#include <algorithm>
#include <bit>

#include "backends/gpu/bind/expression/offsets.h"
#include "backends/gpu/bind/tensor/lanes.h"

namespace skerry::gpu {
namespace {

/// The power of two that covers `size`, up to `most`. So an open axis costs few compilations.
Index tile_side(Index size, Index most) {
  return std::min(static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(size))), most);
}

/// The copy as a stack of transposed matrices, if the axis that is dense in `x` is not the one that
/// is dense in `y`. Matrices that are smaller than a block lie in few cache lines anyway.
std::optional<Launch> transposition(const Operand& x, const Offsets& offsets, Index offset,
                                    const Operand& y) {
  constexpr Index tile_elements = 2048;
  const std::vector<Offsets::Axis>& axes = offsets.axes();
  const auto dense = std::ranges::find(axes, 1, &Offsets::Axis::stride);
  if (dense == axes.end() || dense == axes.begin() || axes[0].stride == 0) return {};
  const Index rows = axes[0].size;
  const Index columns = dense->size;
  const Index tile_columns = tile_side(columns, tile_elements / tile_side(rows, 32));
  const Index tile_rows = tile_side(rows, tile_elements / tile_columns);
  if (tile_rows * tile_columns < Launch::default_threads) return {};

  Launch launch("transpose.glsl");
  Shape stack;
  Shape from;
  Shape to;
  Index stride = rows;
  for (auto axis = axes.begin() + 1; axis != axes.end(); stride *= axis++->size) {
    if (axis == dense) {
      launch.size("COLUMN_STRIDE", stride);
    } else {
      stack.insert(stack.begin(), axis->size);
      from.insert(from.begin(), axis->stride);
      to.insert(to.begin(), stride);
    }
  }
  Offsets(stack, from).print(launch, "source");
  Offsets(stack, to).print(launch, "target");
  return launch.read("x", x)
      .write("y", y)
      .define("TILE_ROWS", tile_rows)
      .define("TILE_COLUMNS", tile_columns)
      .size("ROWS", rows)
      .size("COLUMNS", columns)
      .size("ROW_STRIDE", axes[0].stride)
      .size("OFFSET", offset)
      .blocks(element_count(stack) * divide_up(rows, tile_rows) * divide_up(columns, tile_columns));
}

}  // namespace

Launch strided_copy(const Operand& from, const Shape& shape, const StridedLayout& layout,
                    const Operand& to) {
  const Offsets offsets(shape, layout.strides);
  if (auto launch = transposition(bits(from), offsets, layout.offset, bits(to))) return *launch;
  const Offsets::Axis inner = offsets.axes().empty() ? Offsets::Axis{1, 1} : offsets.axes()[0];
  Launch launch = pick_launch("strided_read.glsl", bits(to), inner.size);
  offsets.print(launch, "source");
  return launch.read("x", bits(from))
      .define("IS_DENSE", offsets.has_runs_of_four() && layout.offset % 4 == 0)
      .size("STEP", inner.stride)
      .size("OFFSET", layout.offset);
}

Launch fill(const Operand& to, const Tensor& value) {
  return pick_launch("fill.glsl", bits(to), to.size)
      .define("VALUE", value.has_value() ? bits_literal(value) : "0u");
}

// Few blocks, since all of them start even if there is nothing to do.
Launch copy_for_update(Binding& io) {
  io.allow_overwrite(0);
  const Operand y = bits(io.out());
  Launch launch("keep.glsl");
  const Index picks = y.size / use_lanes(launch, y.dtype, y.size);
  const Index blocks =
      std::min<Index>(divide_up(picks, Launch::default_threads), 8 * io.device().compute_units);
  return launch.read("x", bits(io.in(0)))
      .write("y", y)
      .size("PICKS", picks)
      .size("BLOCKS", blocks)
      .blocks(blocks);
}

}  // namespace skerry::gpu
