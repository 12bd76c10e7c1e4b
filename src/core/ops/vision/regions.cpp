// Pooling over regions of interest. The primitives have their channels last, so that each sample
// reads and writes a run of memory.

#include <algorithm>
#include <array>
#include <cmath>

#include "core/base/geometry/point_sampler.h"
#include "core/ops/checks.h"
#include "core/ops/common/expansions.h"

namespace skerry::ops {
namespace {

/// One output pixel.
template <class T>
struct Bin {
  std::array<Index, 2> at;
  const T* corners;  ///< Its region's left, top, right and bottom
  const T* image;
  Index channels;
  T* out;
};

struct RegionPool : Operator {
  Ints pooled;
  float scale;

  RegionPool(const Attributes& a, Ints sizes)
      : pooled(std::move(sizes)), scale(a.real("spatial_scale", 1)) {
    require(pooled.size() == 2 && pooled[0] > 0 && pooled[1] > 0,
            "the output's height and width should be positive, but are {}", pooled);
  }

  /// Each region is `width` numbers, which end with its corners.
  void infer_pooled(Inference& io, Index width) const {
    const Dim regions = io.dims(1, 2)[0];
    io.set(0, float_dtype(io, 0, 1), {regions, pooled[0], pooled[1], io.dims(0, 4)[3]});
    require_dims(io, 1, {regions, width});
  }

  /// `image_of(frame, region)` chooses from the batch, and `pool(bin)` writes over zeros.
  template <class T>
  Kernel kernel(Binding& io, auto image_of, auto pool) const {
    return [=, this, x = io.shape(0), rois = io.shape(1)](const Frame& f) {
      const Index bins = pooled[0] * pooled[1];
      f.pool.run_ranges(rois[0] * bins, 16 * x[3], [&](Index begin, Index end, int) {
        std::fill(f.out<T>() + begin * x[3], f.out<T>() + end * x[3], 0);
        for (Index i = begin; i < end; ++i) {
          const double image = image_of(f, i / bins);
          require(image >= 0 && image < x[0], "the image {} is out of range for a batch of {}",
                  image, x[0]);
          pool(Bin<T>{{i % bins / pooled[1], i % pooled[1]},
                      f.in<T>(1) + (i / bins + 1) * rois[1] - 4,
                      f.in<T>(0) + static_cast<Index>(image) * x[1] * x[2] * x[3],
                      x[3],
                      f.out<T>() + i * x[3]});
        }
      });
    };
  }
};

struct AlignedPool final : RegionPool {
  /// Far above real use; they bound the number of samples.
  static constexpr Index largest_ratio = 64;
  static constexpr Index widest_region = 65536;

  using Sampler = PointSampler;

  bool averages;
  bool half_pixel;
  Index ratio;

  explicit AlignedPool(const Attributes& a)
      : RegionPool(a, {a.integer("output_height", 1), a.integer("output_width", 1)}),
        averages(a.choice("mode", {"avg", "max"}) == 0),
        half_pixel(
            a.choice("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"}) == 0),
        ratio(a.integer("sampling_ratio", 0)) {
    require(ratio <= largest_ratio, "'sampling_ratio' is {}; the limit is {}", ratio,
            largest_ratio);
  }

  void infer(Inference& io) const override {
    infer_pooled(io, 4);
    require_indices(io, 2);
    require_dims(io, 2, {io.dims(1, 2)[0]});
  }

  /// A bin's samples along one axis.
  template <class T>
  struct Samples {
    T start;
    T extent;
    Index count;

    /// The coordinate, moved into the image; negative if it is over a pixel outside.
    double at(Index i, Index size) const {
      const T x = start + (static_cast<T>(i) + T{0.5}) * extent / static_cast<T>(count);
      return x < -1 || x > size ? -1 : std::max<T>(std::min<T>(x, size - 1), 0);
    }
  };

  template <class T>
  Samples<T> samples(const Bin<T>& bin, int axis) const {
    const T shift = half_pixel ? 0.5 : 0;
    const T start = bin.corners[1 - axis] * scale - shift;
    T extent = (bin.corners[3 - axis] * scale - shift) - start;
    require(std::isfinite(extent) && (ratio > 0 || extent <= widest_region),
            "a region spans {} pixels; the limit is {}", extent, widest_region);
    if (!half_pixel) extent = std::max<T>(extent, 1);
    extent /= static_cast<T>(pooled[axis]);
    return {start + static_cast<T>(bin.at[axis]) * extent, extent,
            ratio > 0 ? ratio : static_cast<Index>(std::ceil(std::max<T>(extent, 0)))};
  }

  /// As in ONNX's tests, the maximum is over the weighted neighbours, not over their sums.
  template <class T>
  void pool(const Sampler& sampler, const Bin<T>& bin) const {
    const Samples<T> rows = samples(bin, 0);
    const Samples<T> columns = samples(bin, 1);
    const Index count = rows.count * columns.count;
    const auto raise = [&](Index pixel, double weight) {
      const T* in = bin.image + pixel * bin.channels;
      for (Index c = 0; c < bin.channels; ++c) {
        bin.out[c] = std::max(bin.out[c], static_cast<T>(weight) * in[c]);
      }
    };
    if (!averages) std::fill_n(bin.out, bin.channels, -INFINITY);
    Index inside = 0;
    for (Index r = 0; r < rows.count; ++r) {
      std::array<double, 2> point = {rows.at(r, sampler.sizes[0])};
      for (Index c = 0; c < columns.count && point[0] >= 0; ++c) {
        point[1] = columns.at(c, sampler.sizes[1]);
        if (point[1] < 0) continue;
        ++inside;
        if (averages) {
          sampler.add(point.data(), 1 / static_cast<double>(count), bin.image, bin.channels,
                      bin.channels, bin.out);
        } else {
          sampler.visit(point.data(), raise);
        }
      }
    }
    if (averages || (inside == count && count > 0)) return;
    for (Index c = 0; c < bin.channels; ++c) bin.out[c] = std::max<T>(bin.out[c], 0);
  }

  Kernel prepare(Binding& io) const override {
    const Shape x = io.shape(0);
    const Sampler sampler{.sizes = {x[1], x[2]}, .outside = Sampler::Outside::border};
    const auto image_of = [wide = io.dtype(2) == DType::i64](const Frame& f, Index region) {
      return wide ? f.in<Index>(2)[region] : f.in<std::int32_t>(2)[region];
    };
    return visit_float(io.dtype(0), [&]<class T>(T) {
      return kernel<T>(io, image_of, [this, sampler](const Bin<T>& bin) { pool(sampler, bin); });
    });
  }
};

struct RoundedPool final : RegionPool {
  explicit RoundedPool(const Attributes& a) : RegionPool(a, a.ints("pooled_shape")) {}

  void infer(Inference& io) const override { infer_pooled(io, 5); }

  /// The first pixel of a bin along one axis, and the one after its last.
  template <class T>
  std::pair<Index, Index> span_of(const Bin<T>& bin, int axis, Index size) const {
    const T start = std::round(bin.corners[1 - axis] * scale);
    const T extent = std::round(bin.corners[3 - axis] * scale) - start + 1;
    require(std::isfinite(extent), "a region's corners should be finite");
    const T step = std::max<T>(extent, 1) / static_cast<T>(pooled[axis]);
    const auto pixel = [&](double offset) {
      return static_cast<Index>(std::clamp<double>(start + offset, 0, size));
    };
    const auto at = static_cast<T>(bin.at[axis]);
    return {pixel(std::floor(at * step)), pixel(std::ceil((at + 1) * step))};
  }

  Kernel prepare(Binding& io) const override {
    return visit_float(io.dtype(0), [&]<class T>(T) {
      const auto image_of = [](const Frame& f, Index region) { return f.in<T>(1)[5 * region]; };
      return kernel<T>(io, image_of, [this, x = io.shape(0)](const Bin<T>& bin) {
        const auto [top, bottom] = span_of(bin, 0, x[1]);
        const auto [left, right] = span_of(bin, 1, x[2]);
        if (top < bottom && left < right) std::fill_n(bin.out, x[3], -INFINITY);
        for (Index row = top; row < bottom; ++row) {
          for (Index column = left; column < right; ++column) {
            const T* in = bin.image + (row * x[2] + column) * x[3];
            for (Index c = 0; c < x[3]; ++c) bin.out[c] = std::max(bin.out[c], in[c]);
          }
        }
      });
    });
  }
};

/// RoiAlign and MaxRoiPool.
struct RoiOperator final : Operator {
  Vars expand(Expansion& io) const override {
    require(io.rank(0) == 4, "the input should have 4 axes");
    Attributes a = io.node().attributes;
    const std::string_view mode = "coordinate_transformation_mode";
    if (io.node().opset < 16 && !a.has(mode)) a.set({mode, "output_half_pixel"});
    const Op op = io.node().op == Op::RoiAlign ? Op::skerry_RoiAlign : Op::skerry_MaxRoiPool;
    return {channels_from_last(call(op, {channels_to_last(io[0]), io[1], io[2]}, std::move(a)))};
  }
};

}  // namespace

Table regions_table() {
  return {
      define<RoiOperator>("RoiAlign", {3}),
      define<RoiOperator>("MaxRoiPool", {2}),
      define<AlignedPool>("skerry.RoiAlign", {3}),
      define<RoundedPool>("skerry.MaxRoiPool", {2}),
  };
}

}  // namespace skerry::ops
