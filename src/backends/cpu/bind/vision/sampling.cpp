// Kernels that sample an image at computed points, or over regions of interest.

#include <cmath>

#include "backends/cpu/bind/binders.h"
#include "core/ops/vision/sampling.h"

namespace skerry::cpu {
namespace {

using ops::inner_part;
using Point = std::array<double, PointSampler::most_axes>;

Kernel bind(const ops::GridSample& op, Binding& io) {
  const PointSampler sampler{inner_part(io.shape(0)), op.filter, op.outside};
  const Index axes = std::ssize(sampler.sizes);
  const Index channels = io.shape(0).back();
  const Index image_size = element_count(sampler.sizes) * channels;
  const Index points = element_count(inner_part(io.out_shape()));
  const bool clamps = op.aligned && op.outside == PointSampler::Outside::border;
  return float_kernel(io, [=, &op, batch = io.out_shape()[0]]<class T>(T, const Frame& f) {
    parallel_for(f.pool, batch * points, 4 * channels + 64, [&](Index i) {
      Point point;
      for (Index axis = 0; axis < axes; ++axis) {
        const T from_edge = f.in<T>(1)[(i + 1) * axes - 1 - axis] + 1;
        const auto size = static_cast<T>(sampler.sizes[axis]);
        const T x = op.aligned ? from_edge / 2 * (size - 1) : (from_edge * size - 1) / 2;
        point[axis] = clamps && x < 0 ? 0 : clamps && x > size - 1 ? size - 1 : x;
      }
      T* out = f.out<T>() + i * channels;
      std::fill_n(out, channels, 0);
      sampler.add(point.data(), 1, f.in<T>(0) + i / points * image_size, channels, channels, out);
    });
  });
}

Kernel bind(const ops::AffineGrid& op, Binding& io) {
  return float_kernel(io, [&op, y = io.out_shape()]<class T>(T, const Frame& f) {
    T* out = f.out<T>();
    const Index axes = y.back();
    std::array<Index, 4> at{};
    do {
      std::array<double, 4> point = {1, 1, 1, 1};
      for (Index k = 0; k < axes; ++k) {
        const Index size = y[axes - k];
        point[k] = static_cast<double>(2 * at[axes - k] + 1 - size) /
                   static_cast<double>(op.aligned && size > 1 ? size - 1 : size);
      }
      for (Index r = 0; r < axes; ++r) {
        const T* row = f.in<T>(0) + (at[0] * axes + r) * (axes + 1);
        double sum = 0;
        for (Index k = 0; k <= axes; ++k) sum += row[k] * point[k];
        *out++ = static_cast<T>(sum);
      }
    } while (skerry::advance(at, std::span(y).first(axes + 1)));
  });
}

/// `i` counts output pixels over the batch.
template <class T>
void gather(const ops::DeformedWindows& op, const Frame& f, const Window& window,
            const PointSampler& sampler, Index channels, Index i) {
  const Index axes = std::ssize(window);
  const Index taps = volume(window, &WindowAxis::kernel);
  const Index pixels = volume(window, &WindowAxis::out);
  const Index share = channels / op.offset_groups;
  const Index width = channels / op.groups;
  const T* image = f.in<T>(0) + i / pixels * volume(window, &WindowAxis::size) * channels;
  T* out = f.out<T>() + i * taps * channels;
  std::fill_n(out, taps * channels, 0);
  for (Index j = 0; j < op.offset_groups * taps; ++j) {
    const Index plane = i / pixels * op.offset_groups * taps + j;
    Point point;
    for (Index axis = axes - 1, pixel = i, tap = j; axis >= 0; --axis) {
      const WindowAxis& s = window[axis];
      const Index plain = pixel % s.out * s.stride + tap % s.kernel * s.dilation - s.pad_begin;
      point[axis] =
          static_cast<double>(plain) + f.in<T>(1)[(plane * axes + axis) * pixels + i % pixels];
      pixel /= s.out;
      tap /= s.kernel;
    }
    const T* mask = f.in<T>(ops::DeformedWindows::mask);
    const T weight = mask != nullptr ? mask[plane * pixels + i % pixels] : 1;
    const Index end = (j / taps + 1) * share;
    for (Index c = end - share, count = 0; c < end; c += count) {
      count = std::min(end - c, width - c % width);
      sampler.add(point.data(), weight, image + c, channels, count,
                  out + (c / width * taps + j % taps) * width + c % width);
    }
  }
}

Kernel bind(const ops::DeformedWindows& op, Binding& io) {
  const Shape x = io.shape(0);
  return float_kernel(
      io, [&op, window = op.window.window(inner_part(io.dims(0)), to_dims(op.window.kernel)),
           sampler = PointSampler{inner_part(x)}, channels = x.back(), size = io.out_size(),
           row = io.out_shape().back()]<class T>(T, const Frame& f) {
        parallel_for(f.pool, size / row, 4 * row,
                     [&](Index i) { gather<T>(op, f, window, sampler, channels, i); });
      });
}

/// One output pixel.
template <class T>
struct Bin {
  std::array<Index, 2> at;
  const T* corners;  ///< Its region's left, top, right and bottom
  const T* image;
  Index channels;
  T* out;
};

/// `image_of(frame, region)` chooses from the batch, and `pool(bin)` writes over zeros.
template <class T>
Kernel region_kernel(const ops::RegionPool& op, Binding& io, auto image_of, auto pool) {
  return [=, &op, x = io.shape(0), rois = io.shape(1)](const Frame& f) {
    const Index bins = op.pooled[0] * op.pooled[1];
    parallel_for(f.pool, rois[0] * bins, 16 * x[3], [&](Index i) {
      std::fill_n(f.out<T>() + i * x[3], x[3], 0);
      const double image = image_of(f, i / bins);
      op.check_image(image, x[0]);
      pool(Bin<T>{{i % bins / op.pooled[1], i % op.pooled[1]},
                  f.in<T>(1) + (i / bins + 1) * rois[1] - 4,
                  f.in<T>(0) + static_cast<Index>(image) * x[1] * x[2] * x[3],
                  x[3],
                  f.out<T>() + i * x[3]});
    });
  };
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
Samples<T> samples(const ops::RoiAlign& op, const Bin<T>& bin, int axis) {
  const T shift = op.half_pixel ? 0.5 : 0;
  const T start = bin.corners[1 - axis] * op.scale - shift;
  T extent = (bin.corners[3 - axis] * op.scale - shift) - start;
  op.check_extent(extent);
  if (!op.half_pixel) extent = std::max<T>(extent, 1);
  extent /= static_cast<T>(op.pooled[axis]);
  return {start + static_cast<T>(bin.at[axis]) * extent, extent,
          op.ratio > 0 ? op.ratio : static_cast<Index>(std::ceil(std::max<T>(extent, 0)))};
}

/// As in ONNX's tests, the maximum is over the weighted neighbours, not over their sums.
template <class T>
void pool_aligned(const ops::RoiAlign& op, const PointSampler& sampler, const Bin<T>& bin) {
  const Samples<T> rows = samples(op, bin, 0);
  const Samples<T> columns = samples(op, bin, 1);
  const Index count = rows.count * columns.count;
  const auto raise = [&](Index pixel, double weight) {
    const T* in = bin.image + pixel * bin.channels;
    for (Index c = 0; c < bin.channels; ++c) {
      bin.out[c] = std::max(bin.out[c], static_cast<T>(weight) * in[c]);
    }
  };
  if (!op.averages) std::fill_n(bin.out, bin.channels, -INFINITY);
  Index inside = 0;
  for (Index r = 0; r < rows.count; ++r) {
    std::array<double, 2> point = {rows.at(r, sampler.sizes[0])};
    for (Index c = 0; c < columns.count && point[0] >= 0; ++c) {
      point[1] = columns.at(c, sampler.sizes[1]);
      if (point[1] < 0) continue;
      ++inside;
      if (op.averages) {
        sampler.add(point.data(), 1 / static_cast<double>(count), bin.image, bin.channels,
                    bin.channels, bin.out);
      } else {
        sampler.visit(point.data(), raise);
      }
    }
  }
  if (op.averages || (inside == count && count > 0)) return;
  for (Index c = 0; c < bin.channels; ++c) bin.out[c] = std::max<T>(bin.out[c], 0);
}

Kernel bind(const ops::RoiAlign& op, Binding& io) {
  const Shape x = io.shape(0);
  const PointSampler sampler{.sizes = {x[1], x[2]}, .outside = PointSampler::Outside::border};
  const auto image_of = [wide = io.dtype(2) == DType::i64](const Frame& f, Index region) {
    return wide ? f.in<Index>(2)[region] : f.in<std::int32_t>(2)[region];
  };
  return visit_float(io.dtype(0), [&]<class T>(T) {
    return region_kernel<T>(op, io, image_of,
                            [&op, sampler](const Bin<T>& bin) { pool_aligned(op, sampler, bin); });
  });
}

/// The first pixel of a bin along one axis, and the one after its last.
template <class T>
std::pair<Index, Index> span_of(const ops::MaxRoiPool& op, const Bin<T>& bin, int axis,
                                Index size) {
  const T start = std::round(bin.corners[1 - axis] * op.scale);
  const T extent = std::round(bin.corners[3 - axis] * op.scale) - start + 1;
  require(std::isfinite(extent), "a region's corners should be finite");
  const T step = std::max<T>(extent, 1) / static_cast<T>(op.pooled[axis]);
  const auto pixel = [&](double offset) {
    return static_cast<Index>(std::clamp<double>(start + offset, 0, size));
  };
  const auto at = static_cast<T>(bin.at[axis]);
  return {pixel(std::floor(at * step)), pixel(std::ceil((at + 1) * step))};
}

Kernel bind(const ops::MaxRoiPool& op, Binding& io) {
  return visit_float(io.dtype(0), [&]<class T>(T) {
    const auto image_of = [](const Frame& f, Index region) { return f.in<T>(1)[5 * region]; };
    return region_kernel<T>(op, io, image_of, [&op, x = io.shape(0)](const Bin<T>& bin) {
      const auto [top, bottom] = span_of(op, bin, 0, x[1]);
      const auto [left, right] = span_of(op, bin, 1, x[2]);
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

}  // namespace

Binders sampling_binders() {
  return {binder<ops::GridSample, bind>(), binder<ops::AffineGrid, bind>(),
          binder<ops::DeformedWindows, bind>(), binder<ops::RoiAlign, bind>(),
          binder<ops::MaxRoiPool, bind>()};
}

}  // namespace skerry::cpu
