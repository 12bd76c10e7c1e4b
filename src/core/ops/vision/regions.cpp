// Pooling over regions of interest.

#include "core/ops/common/expansions.h"
#include "core/ops/vision/sampling.h"

namespace skerry::ops {
namespace {

/// RoiAlign and MaxRoiPool.
Vars expand_region_pool(Expansion& io) {
  require(io.rank(0) == 4, "the input should have 4 axes");
  Attributes a = io.node().attributes;
  const std::string_view mode = "coordinate_transformation_mode";
  if (io.node().opset < 16 && !a.has(mode)) a.set({mode, "output_half_pixel"});
  const Vars inputs = {channels_to_last(io[0]), io[1], io[2]};
  return {channels_from_last(io.node().op == Op::RoiAlign ? emit(RoiAlign(a), inputs)
                                                          : emit(MaxRoiPool(a), inputs))};
}

}  // namespace

void RegionPool::infer_pooled(Inference& io, Index width) const {
  const Dim regions = io.dims(1, 2)[0];
  io.set(0, float_dtype(io, 0, 1), {regions, pooled[0], pooled[1], io.dims(0, 4)[3]});
  require_dims(io, 1, {regions, width});
}

RoiAlign::RoiAlign(const Attributes& a)
    : RegionPool(a, {a.integer("output_height", 1), a.integer("output_width", 1)}),
      averages(a.choice("mode", {"avg", "max"}) == 0),
      half_pixel(a.choice("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"}) ==
                 0),
      ratio(a.integer("sampling_ratio", 0)) {
  require(ratio <= largest_ratio, "'sampling_ratio' is {}; the limit is {}", ratio, largest_ratio);
}

void RoiAlign::infer(Inference& io) const {
  infer_pooled(io, 4);
  require_indices(io, images);
  require_dims(io, images, {io.dims(regions, 2)[0]});
}

Table regions_table() {
  return {
      define<expand_region_pool>("RoiAlign", {3}),
      define<expand_region_pool>("MaxRoiPool", {2}),
  };
}

}  // namespace skerry::ops
