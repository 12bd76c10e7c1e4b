#pragma once

// The primitives that sample an image at computed points, or over regions. Their images are
// channels-last, so that each sample reads and writes a run of memory.

#include "core/base/geometry/point_sampler.h"
#include "core/ops/common/window_attributes.h"
#include "core/ops/lowered.h"

namespace skerry::ops {

/// The spatial sizes of a channels-last image.
template <class List>
List inner_part(const List& list) {
  return {list.begin() + 1, list.end() - 1};
}

/// Samples input 0 at the points of input 1, whose coordinates run from -1 to 1.
struct GridSample {
  static constexpr std::string_view name = "GridSample";
  using Outside = PointSampler::Outside;

  PointSampler::Filter filter;
  Outside outside;
  bool aligned;

  explicit GridSample(const Attributes& a);
  void infer(Inference& io) const;
};

/// The points that an affine map makes of a regular grid. An axis of one pixel lies at 0.
struct AffineGrid final : Operator {
  bool aligned;

  explicit AffineGrid(const Attributes& a) : aligned(a.flag("align_corners")) {}

  void infer(Inference& io) const override;
};

/// From an image, offsets and an optional mask to what a deformed window sees at each output
/// pixel: [batch, pixels..., groups * taps * channels of a group].
struct DeformedWindows {
  static constexpr std::string_view name = "DeformedWindows";
  enum Input { image, offsets, mask };

  WindowAttributes window;
  Index groups;
  Index offset_groups;

  explicit DeformedWindows(const Attributes& a)
      : window(a), groups(a.integer("group", 1)), offset_groups(a.integer("offset_group", 1)) {
    require(groups > 0 && offset_groups > 0, "'group' and 'offset_group' should be positive");
  }

  void infer(Inference& io) const;
};

/// Cuts each region of interest into `pooled` bins, and pools each bin.
struct RegionPool {
  Ints pooled;
  float scale;

  RegionPool(const Attributes& a, Ints sizes)
      : pooled(std::move(sizes)), scale(a.real("spatial_scale", 1)) {
    require(pooled.size() == 2 && pooled[0] > 0 && pooled[1] > 0,
            "the output's height and width should be positive, but are {}", pooled);
  }

  static void check_image(double image, Index batch) {
    require(image >= 0 && image < static_cast<double>(batch),
            "the image {} is out of range for a batch of {}", image, batch);
  }

  /// Each region is `width` numbers, which end with its corners.
  void infer_pooled(Inference& io, Index width) const {
    const Dim regions = io.dims(1, 2)[0];
    io.set(0, float_dtype(io, 0, 1), {regions, pooled[0], pooled[1], io.dims(0, 4)[3]});
    require_dims(io, 1, {regions, width});
  }
};

/// Pools bilinear samples, so that the corners need no rounding.
struct RoiAlign final : RegionPool {
  static constexpr std::string_view name = "RoiAlign";
  enum Input { x, regions, images };

  /// These limits are far above real use. They bound the number of samples.
  static constexpr Index largest_ratio = 64;
  static constexpr Index widest_region = 65536;

  bool averages;
  bool half_pixel;
  Index ratio;

  explicit RoiAlign(const Attributes& a);

  template <class T>
  void check_extent(T extent) const {
    require(std::isfinite(extent) && (ratio > 0 || extent <= widest_region),
            "a region spans {} pixels; the limit is {}", extent, widest_region);
  }

  void infer(Inference& io) const {
    infer_pooled(io, 4);
    require_indices(io, images);
    require_dims(io, images, {io.dims(regions, 2)[0]});
  }
};

/// Rounds the corners to whole pixels, and takes the maximum of each bin.
struct MaxRoiPool final : RegionPool {
  static constexpr std::string_view name = "MaxRoiPool";

  explicit MaxRoiPool(const Attributes& a) : RegionPool(a, a.ints("pooled_shape")) {}

  void infer(Inference& io) const { infer_pooled(io, 5); }
};

}  // namespace skerry::ops
