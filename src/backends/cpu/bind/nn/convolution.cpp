// Plain kernels for convolution and pooling, and the last step of a transposed convolution.

#include "core/ops/nn/convolution.h"
#include "backends/cpu/bind/binders.h"
#include "backends/cpu/plain/plain.h"

namespace skerry::cpu {
namespace {

Kernel bind(const ops::ChannelsFirstConv& op, Binding& io) {
  const Dims& w = io.dims(1);
  const ConvShape shape{io.dims(0)[0].value(), op.groups, w[1].value(), w[0].value() / op.groups,
                        op.window.window(ops::spatial(io.dims(0)), ops::spatial(w))};
  io.describe("plain", shape.macs());
  return [shape, dtype = io.dtype(0)](const Frame& f) {
    plain_conv(f.pool, dtype, shape, f.in(0), f.in(1), f.in(2), f.out());
  };
}

Kernel bind(const ops::ExactConv& op, Binding& io) { return bind(op.conv, io); }

/// A flat position in a stack of planes, with each plane's axes in the opposite order.
Index column_major(Index position, const Window& window) {
  Index pixel = 0;
  for (auto s = window.rbegin(); s != window.rend(); position /= s->size, ++s) {
    pixel = pixel * s->size + position % s->size;
  }
  return position * volume(window, &WindowAxis::size) + pixel;
}

Kernel bind(const ops::ChannelsFirstPool& op, Binding& io) {
  io.describe("plain");
  const Dims& x = io.dims(0);
  return [&op, dtype = io.dtype(0), planes = (x[0] * x[1]).value(), count = io.out_size(),
          window = op.window.window(ops::spatial(x), to_dims(op.window.kernel))](const Frame& f) {
    auto* indices = f.out<Index>(1);
    plain_pool(f.pool, dtype, op.pooling, planes, window, f.in(0), f.out(), indices);
    for (Index i = 0; i < count && indices != nullptr && op.column_major_indices; ++i) {
      if (indices[i] >= 0) indices[i] = column_major(indices[i], window);
    }
  };
}

/// Floats of output that one task keeps in the cache.
constexpr Index segment_floats = 8192;

/// Calls `visit(tap, line)` for each tap of the outer axes through which a line of the input
/// reaches `line` of the output. Lines are counted over the batch too.
void for_lines(std::span<const WindowAxis> outer, Index line,
               FunctionRef<void(Index, Index)> visit) {
  if (outer.empty()) return visit(0, line);
  const WindowAxis& s = outer.back();
  for_lines(outer.first(outer.size() - 1), line / s.size, [&](Index tap, Index source) {
    for (Index t = 0; t < s.kernel; ++t) {
      const Index offset = line % s.size + s.pad_begin - t * s.dilation;
      if (offset >= 0 && offset % s.stride == 0 && offset / s.stride < s.out)
        visit(tap * s.kernel + t, source * s.out + offset / s.stride);
    }
  });
}

/// Computes pixels `begin` to `end` of one line.
template <class T>
void add_segment(const KernelSet& kernels, const Frame& f, std::span<const WindowAxis> window,
                 Index channels, Index line, Index begin, Index end) {
  const WindowAxis& s = window.back();
  const Index from_stride = volume(window, &WindowAxis::kernel) * channels;
  const Index to_stride = s.stride * channels;
  T* y = f.out<T>() + line * s.size * channels;
  for (Index i = begin; i < end; ++i) {
    f.in<T>(1) != nullptr ? std::copy_n(f.in<T>(1), channels, y + i * channels)
                          : std::fill_n(y + i * channels, channels, 0);
  }
  for_lines(window.first(window.size() - 1), line, [&](Index tap, Index source) {
    for (Index t = 0; t < s.kernel; ++t) {
      const Index shift = t * s.dilation - s.pad_begin;
      const auto pixels_before = [&](Index limit) {
        return std::min(divide_up(std::max<Index>(limit - shift, 0), s.stride), s.out);
      };
      const Index first = pixels_before(begin);
      const Index rows = pixels_before(end) - first;
      if (rows == 0) continue;
      const T* from =
          f.in<T>(0) + (source * s.out + first) * from_stride + (tap * s.kernel + t) * channels;
      T* to = y + (first * s.stride + shift) * channels;
      if constexpr (std::is_same_v<T, float>) {
        // With very few channels, each load would wait for the store that its vector overlaps.
        if (channels > 4) {
          kernels.arithmetic(Arithmetic::add, {}, {to, to_stride}, {from, from_stride},
                             {to, to_stride}, rows, channels);
          continue;
        }
      }
      for (Index c = 0; c < channels; ++c) {
        for (Index r = 0; r < rows; ++r) to[r * to_stride + c] += from[r * from_stride + c];
      }
    }
  });
}

Kernel bind(const ops::OverlapAdd& op, Binding& io) {
  if (io.out_size() == 0) return {};
  io.describe("overlap-add");
  const Window window = op.transposed(io.shape(0));
  const Index channels = io.out_shape().back();
  const Index width = window.back().size;
  const Index step = std::min(divide_up(segment_floats, channels), width);
  const Index segments = divide_up(width, step);
  const Index tasks = io.out_size() / (width * channels) * segments;
  const auto add = io.dtype(0) == DType::f32 ? add_segment<float> : add_segment<double>;
  return [=, &kernels = io.kernels()](const Frame& f) {
    parallel_for(f.pool, tasks, 4 * step * channels, [&](Index task) {
      const Index begin = task % segments * step;
      add(kernels, f, window, channels, task / segments, begin, std::min(begin + step, width));
    });
  };
}

}  // namespace

Binders convolution_binders() {
  return {binder<ops::ChannelsFirstConv, bind>(), binder<ops::ChannelsFirstPool, bind>(),
          binder<ops::ExactConv, bind>(), binder<ops::OverlapAdd, bind>()};
}

}  // namespace skerry::cpu
