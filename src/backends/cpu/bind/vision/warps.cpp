// Kernels that sample an image at computed points.

#include "backends/cpu/bind/binders.h"
#include "core/ops/vision/sampling.h"

namespace skerry::cpu {
namespace {

using ops::inner_part;
using Point = std::array<double, PointSampler::most_axes>;

template <class T>
void sample_points(const ops::GridSample& op, const Frame& f, const PointSampler& sampler,
                   Index channels, Index points, Index begin, Index end) {
  const Index axes = std::ssize(sampler.sizes);
  const Index image_size = element_count(sampler.sizes) * channels;
  std::fill(f.out<T>() + begin * channels, f.out<T>() + end * channels, 0);
  for (Index i = begin; i < end; ++i) {
    Point point;
    for (Index axis = 0; axis < axes; ++axis) {
      const T from_edge = f.in<T>(1)[(i + 1) * axes - 1 - axis] + 1;
      const auto size = static_cast<T>(sampler.sizes[axis]);
      const T x = op.aligned ? from_edge / 2 * (size - 1) : (from_edge * size - 1) / 2;
      const bool beyond =
          op.aligned && op.outside == ops::GridSample::Outside::border && (x < 0 || x > size - 1);
      point[axis] = beyond ? (x < 0 ? 0 : size - 1) : x;
    }
    sampler.add(point.data(), 1, f.in<T>(0) + i / points * image_size, channels, channels,
                f.out<T>() + i * channels);
  }
}

Kernel bind(const ops::GridSample& op, Binding& io) {
  const Shape y = io.out_shape();
  return [&op, sampler = PointSampler{inner_part(io.shape(0)), op.filter, op.outside}, y,
          points = element_count(inner_part(y)), dtype = io.dtype(0)](const Frame& f) {
    f.pool.run_ranges(y[0] * points, 4 * y.back() + 64, [&](Index begin, Index end, int) {
      visit_float(dtype, [&]<class T>(T) {
        sample_points<T>(op, f, sampler, y.back(), points, begin, end);
      });
    });
  };
}

template <class T>
void fill_grid(const ops::AffineGrid& op, const T* theta, const Shape& y, T* out) {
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
      const T* row = theta + (at[0] * axes + r) * (axes + 1);
      double sum = 0;
      for (Index k = 0; k <= axes; ++k) sum += row[k] * point[k];
      *out++ = static_cast<T>(sum);
    }
  } while (skerry::advance(at, std::span(y).first(axes + 1)));
}

Kernel bind(const ops::AffineGrid& op, Binding& io) {
  return [&op, y = io.out_shape(), dtype = io.dtype(0)](const Frame& f) {
    visit_float(dtype, [&]<class T>(T) { fill_grid(op, f.in<T>(0), y, f.out<T>()); });
  };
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
  return [&op, window = op.window.window(inner_part(io.dims(0)), to_dims(op.window.kernel)),
          sampler = PointSampler{inner_part(x)}, channels = x.back(), size = io.out_size(),
          row = io.out_shape().back(), dtype = io.dtype(0)](const Frame& f) {
    parallel_for(f.pool, size / row, 4 * row, [&](Index i) {
      visit_float(dtype, [&]<class T>(T) { gather<T>(op, f, window, sampler, channels, i); });
    });
  };
}

}  // namespace

Binders warps_binders() {
  return {binder<ops::GridSample, bind>(), binder<ops::AffineGrid, bind>(),
          binder<ops::DeformedWindows, bind>()};
}

}  // namespace skerry::cpu
