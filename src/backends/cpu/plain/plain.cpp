#include "backends/cpu/plain/plain.h"

#include "backends/cpu/schedule/tiling.h"
#include "core/base/convert.h"
#include "core/base/math/combine.h"

namespace skerry::cpu {
namespace {

Index padded_taps(const Window& window, Index out) {
  Index taps = 1;
  for (auto s = window.rbegin(); s != window.rend(); out /= s->out, ++s) {
    taps *= taps_before(*s, out % s->out, s->size + s->pad_end);
  }
  return taps;
}

}  // namespace

void plain_conv(ThreadPool& pool, DType dtype, const ConvShape& s, const void* x,
                const void* weights, const void* bias, void* y) {
  const Index pixels = volume(s.window, &WindowAxis::size);
  const Index taps = volume(s.window, &WindowAxis::kernel);
  const Index outputs = volume(s.window, &WindowAxis::out);
  const Index filters = s.groups * s.out_channels;
  visit_float(dtype, [&]<class T>(T) {
    parallel_for(pool, s.batch * filters * outputs, s.in_channels * taps, [&](Index i) {
      const Index filter = i / outputs % filters;
      const T* in =
          static_cast<const T*>(x) + i / outputs / s.out_channels * s.in_channels * pixels;
      const T* w = static_cast<const T*>(weights) + filter * s.in_channels * taps;
      double sum = bias != nullptr ? static_cast<const T*>(bias)[filter] : 0;
      for_taps(s.window, i % outputs, [&](Index tap, Index pixel) {
        for (Index c = 0; c < s.in_channels; ++c)
          sum += double{in[c * pixels + pixel]} * w[c * taps + tap];
      });
      static_cast<T*>(y)[i] = static_cast<T>(sum);
    });
  });
}

void plain_pool(ThreadPool& pool, DType dtype, Pooling pooling, Index planes, const Window& window,
                const void* x, void* y, Index* indices) {
  const Index pixels = volume(window, &WindowAxis::size);
  const Index outputs = volume(window, &WindowAxis::out);
  visit_among<float, double, std::int8_t, std::uint8_t>(dtype, [&]<class T>(T) {
    parallel_for(pool, planes * outputs, volume(window, &WindowAxis::kernel), [&](Index i) {
      double sum = 0;
      double top = -std::numeric_limits<double>::infinity();
      Index where = -1;
      Index count = 0;
      for_taps(window, i % outputs, [&](Index, Index pixel) {
        pixel += i / outputs * pixels;
        const auto value = numeric_cast<double>(static_cast<const T*>(x)[pixel]);
        sum += value;
        ++count;
        if (where < 0 || value > top || (std::isnan(value) && !std::isnan(top))) {
          top = value;
          where = pixel;
        }
      });
      if (pooling == Pooling::padded_average) count = padded_taps(window, i % outputs);
      const double mean = sum / static_cast<double>(std::max<Index>(count, 1));
      static_cast<T*>(y)[i] = numeric_cast<T>(pooling == Pooling::maximum ? top : mean);
      if (indices != nullptr) indices[i] = where;
    });
  });
}

void plain_matmul(ThreadPool& pool, DType dtype, Index rows, Index depth, Index columns,
                  const void* a, MatrixStrides a_strides, const void* b, MatrixStrides b_strides,
                  void* y) {
  visit_number(dtype, [&]<class T>(T) {
    parallel_for(pool, rows * columns, depth, [&](Index i) {
      const T* row = static_cast<const T*>(a) + i / columns * a_strides.row_stride;
      const T* column = static_cast<const T*>(b) + i % columns * b_strides.column_stride;
      Accumulator<T> sum = 0;
      for (Index k = 0; k < depth; ++k) {
        sum += numeric_cast<Accumulator<T>>(row[k * a_strides.column_stride]) *
               numeric_cast<Accumulator<T>>(column[k * b_strides.row_stride]);
      }
      static_cast<T*>(y)[i] = static_cast<T>(sum);
    });
  });
}

}  // namespace skerry::cpu
