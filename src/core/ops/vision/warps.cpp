// Sampling an image at computed points. The primitives take it with its channels last.

#include <algorithm>
#include <array>

#include "core/base/geometry/point_sampler.h"
#include "core/ops/checks.h"
#include "core/ops/common/expansions.h"
#include "core/ops/common/movement.h"
#include "core/ops/common/window_attributes.h"

namespace skerry::ops {
namespace {

using Point = std::array<double, PointSampler::most_axes>;

int spatial_axes(const Operands& io) {
  require(io.rank(0) >= 3 && io.rank(0) - 2 <= PointSampler::most_axes,
          "the image should have 1 to {} spatial axes", PointSampler::most_axes);
  return io.rank(0) - 2;
}

template <class List>
List inner_part(const List& list) {
  return {list.begin() + 1, list.end() - 1};
}

struct SampledGrid final : Operator {
  using Outside = PointSampler::Outside;

  PointSampler::Filter filter;
  Outside outside;
  bool aligned;

  explicit SampledGrid(const Attributes& a)
      : outside(Outside(a.choice("padding_mode", {"zeros", "border", "reflection"}))),
        aligned(a.flag("align_corners")) {
    // The last two are the names of opset 16.
    const int mode = a.choice("mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"});
    filter = PointSampler::Filter(mode < 3 ? mode : 2 * (mode - 3));
    if (aligned && outside == Outside::mirrored_at_edge) outside = Outside::mirrored_at_center;
  }

  void infer(Inference& io) const override {
    io.set_dtype(0, float_dtype(io, 0, 1));
    const int axes = spatial_axes(io);
    Dims y = io.dims(1, axes + 2);
    require(!y[0].conflicts(io.dims(0)[0]) && !y.back().conflicts(axes),
            "the grid should have the image's batch, and points of {} coordinates", axes);
    y.back() = io.dims(0).back();
    io.set(0, float_dtype(io, 0, 1), std::move(y));
  }

  template <class T>
  void run(const Frame& f, const PointSampler& sampler, Index channels, Index points, Index begin,
           Index end) const {
    const Index axes = std::ssize(sampler.sizes);
    const Index image_size = element_count(sampler.sizes) * channels;
    std::fill(f.out<T>() + begin * channels, f.out<T>() + end * channels, 0);
    for (Index i = begin; i < end; ++i) {
      Point point;
      for (Index axis = 0; axis < axes; ++axis) {
        const T from_edge = f.in<T>(1)[(i + 1) * axes - 1 - axis] + 1;
        const auto size = static_cast<T>(sampler.sizes[axis]);
        const T x = aligned ? from_edge / 2 * (size - 1) : (from_edge * size - 1) / 2;
        const bool beyond = aligned && outside == Outside::border && (x < 0 || x > size - 1);
        point[axis] = beyond ? (x < 0 ? 0 : size - 1) : x;
      }
      sampler.add(point.data(), 1, f.in<T>(0) + i / points * image_size, channels, channels,
                  f.out<T>() + i * channels);
    }
  }

  Kernel prepare(Binding& io) const override {
    const Shape y = io.out_shape();
    return [this, sampler = PointSampler{inner_part(io.shape(0)), filter, outside}, y,
            points = element_count(inner_part(y)), dtype = io.dtype(0)](const Frame& f) {
      f.pool.run_ranges(y[0] * points, 4 * y.back() + 64, [&](Index begin, Index end, int) {
        visit_float(dtype, [&]<class T>(T) { run<T>(f, sampler, y.back(), points, begin, end); });
      });
    };
  }
};

struct GridSample final : Operator {
  Vars expand(Expansion& io) const override {
    spatial_axes(io);
    require(is_float(io.dtype(1)), "the grid should hold floats");
    const bool narrow = is_float(io.dtype(0)) && io.dtype(0) != DType::f64;
    const DType wide = narrow && io.dtype(1) != DType::f64 ? DType::f32 : DType::f64;
    require(io.dtype(0) != DType::string, "sampling strings is not supported");
    const Var y =
        call(Op::skerry_GridSample, {channels_to_last(cast(io[0], wide)), cast(io[1], wide)},
             io.node().attributes);
    return {cast(channels_from_last(y), io.dtype(0))};
  }
};

/// An axis of one pixel lies at 0.
struct AffineGrid final : Operator {
  bool aligned;

  explicit AffineGrid(const Attributes& a) : aligned(a.flag("align_corners")) {}

  void infer(Inference& io) const override {
    io.set_dtype(0, float_dtype(io, 0, 0));
    Dims y = sizes_in(io, 1);
    require(y.size() == 4 || y.size() == 5, "input 1 should list 4 or 5 sizes, but is {}", y);
    const Index axes = std::ssize(y) - 2;
    require_dims(io, 0, {y[0], axes, axes + 1});
    y.erase(y.begin() + 1);
    y.emplace_back(axes);
    io.set(0, io.dtype(0), std::move(y));
  }

  template <class T>
  void run(const T* theta, const Shape& y, T* out) const {
    const Index axes = y.back();
    std::array<Index, 4> at{};
    do {
      std::array<double, 4> point = {1, 1, 1, 1};
      for (Index k = 0; k < axes; ++k) {
        const Index size = y[axes - k];
        point[k] = static_cast<double>(2 * at[axes - k] + 1 - size) /
                   static_cast<double>(aligned && size > 1 ? size - 1 : size);
      }
      for (Index r = 0; r < axes; ++r) {
        const T* row = theta + (at[0] * axes + r) * (axes + 1);
        double sum = 0;
        for (Index k = 0; k <= axes; ++k) sum += row[k] * point[k];
        *out++ = static_cast<T>(sum);
      }
    } while (skerry::advance(at, std::span(y).first(axes + 1)));
  }

  Kernel prepare(Binding& io) const override {
    return [this, y = io.out_shape(), dtype = io.dtype(0)](const Frame& f) {
      visit_float(dtype, [&]<class T>(T) { run(f.in<T>(0), y, f.out<T>()); });
    };
  }
};

/// From an image, offsets and an optional mask to what a deformed window sees at each output
/// pixel: [batch, pixels..., groups * taps * channels of a group].
struct DeformedWindows final : Operator {
  WindowAttributes window;
  Index groups;
  Index offset_groups;

  explicit DeformedWindows(const Attributes& a)
      : window(a), groups(a.integer("group", 1)), offset_groups(a.integer("offset_group", 1)) {
    require(groups > 0 && offset_groups > 0, "'group' and 'offset_group' should be positive");
  }

  void infer(Inference& io) const override {
    const DType dtype = float_dtype(io, 0, 2);
    const int axes = spatial_axes(io);
    require(std::ssize(window.kernel) == axes, "the kernel should have {} axes", axes);
    const Dims& x = io.dims(0);
    const Index channels = x.back().value_or(0);
    require(channels % groups == 0 && channels % offset_groups == 0,
            "{} channels do not make {} groups and {} offset groups", channels, groups,
            offset_groups);
    const Dim taps = element_count(window.kernel);
    Dims y = window.output(inner_part(x), to_dims(window.kernel));
    y.insert(y.begin(), {x[0], taps * offset_groups});
    require_dims(io, 2, y);
    y[1] = y[1] * axes;
    require_dims(io, 1, y);
    y.erase(y.begin() + 1);
    y.push_back(taps * x.back());
    io.set(0, dtype, std::move(y));
  }

  /// `i` counts output pixels over the batch.
  template <class T>
  void gather(const Frame& f, const Window& slides, const PointSampler& sampler, Index channels,
              Index i) const {
    const Index axes = std::ssize(slides);
    const Index taps = volume(slides, &WindowAxis::kernel);
    const Index pixels = volume(slides, &WindowAxis::out);
    const Index share = channels / offset_groups;
    const Index width = channels / groups;
    const T* image = f.in<T>(0) + i / pixels * volume(slides, &WindowAxis::size) * channels;
    T* out = f.out<T>() + i * taps * channels;
    std::fill_n(out, taps * channels, 0);
    for (Index j = 0; j < offset_groups * taps; ++j) {
      const Index plane = i / pixels * offset_groups * taps + j;
      Point point;
      for (Index axis = axes - 1, pixel = i, tap = j; axis >= 0; --axis) {
        const WindowAxis& s = slides[axis];
        const Index plain = pixel % s.out * s.stride + tap % s.kernel * s.dilation - s.pad_begin;
        point[axis] =
            static_cast<double>(plain) + f.in<T>(1)[(plane * axes + axis) * pixels + i % pixels];
        pixel /= s.out;
        tap /= s.kernel;
      }
      const T mask = f.in(2) != nullptr ? f.in<T>(2)[plane * pixels + i % pixels] : 1;
      const Index end = (j / taps + 1) * share;
      for (Index c = end - share, count = 0; c < end; c += count) {
        count = std::min(end - c, width - c % width);
        sampler.add(point.data(), mask, image + c, channels, count,
                    out + (c / width * taps + j % taps) * width + c % width);
      }
    }
  }

  Kernel prepare(Binding& io) const override {
    const Shape x = io.shape(0);
    return [this, slides = window.window(inner_part(io.dims(0)), to_dims(window.kernel)),
            sampler = PointSampler{inner_part(x)}, channels = x.back(), size = io.out_size(),
            row = io.out_shape().back(), dtype = io.dtype(0)](const Frame& f) {
      f.pool.run_ranges(size / row, 4 * row, [&](Index begin, Index end, int) {
        for (Index i = begin; i < end; ++i) {
          visit_float(dtype, [&]<class T>(T) { gather<T>(f, slides, sampler, channels, i); });
        }
      });
    };
  }
};

/// A pointwise convolution of the deformed windows.
struct DeformConv final : Operator {
  Vars expand(Expansion& io) const override {
    const Shape w = to_shape(io.dims(1, spatial_axes(io) + 2));
    const Ints kernel(w.begin() + 2, w.end());
    Attributes a = io.node().attributes;
    require(!a.has("kernel_shape") || a.ints("kernel_shape") == kernel,
            "'kernel_shape' is {}, which does not match the weights", a.ints("kernel_shape"));
    a.set({"kernel_shape", kernel});
    const Var windows =
        call(Op::skerry_DeformedWindows, {channels_to_last(io[0]), io[2], io[4]}, a);
    Ints filters(w.size(), 1);
    filters[0] = w[0];
    filters[1] = w[1] * element_count(kernel);
    return {call(Op::Conv,
                 {channels_from_last(windows), reshape(channels_to_last(io[1]), filters), io[3]},
                 {{"group", a.integer("group", 1)}})};
  }
};

}  // namespace

Table warps_table() {
  return {
      define<GridSample>("GridSample", {2}, keeps_half),
      define<AffineGrid>("AffineGrid", {2}),
      define<DeformConv>("DeformConv", {3, 5}),
      define<SampledGrid>("skerry.GridSample", {2}),
      define<DeformedWindows>("skerry.DeformedWindows", {2, 3}),
  };
}

}  // namespace skerry::ops
