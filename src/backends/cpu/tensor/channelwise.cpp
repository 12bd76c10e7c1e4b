#include "backends/cpu/tensor/channelwise.h"

#include "backends/cpu/schedule/tiling.h"
#include "backends/cpu/simd/gradient_kernels.h"

namespace skerry::cpu {
namespace {

/// Calls `body(line, y, top)` for each output line, with its number and the first that it reads.
void for_lines(ThreadPool& pool, Index batch, Index channels, const Window& window, const float* x,
               OutputRows y, FunctionRef<void(const WindowLine&, Index, Index)> body) {
  const WindowAxis& down = window[0];
  const WindowAxis& across = window[1];
  const Index width = across.size * channels;
  const Index cost = across.out * channels * divide_up(volume(window, &WindowAxis::kernel), 4);
  parallel_for(pool, batch * down.out, cost, [&](Index index) {
    const auto [first_tap, taps, top] = taps_inside(down, index % down.out);
    const WindowLine line = {x + (index / down.out * down.size + top) * width,
                             taps,
                             down.dilation * width,
                             channels,
                             across,
                             channels,
                             {y.data + index * across.out * y.stride, y.stride}};
    body(line, index % down.out, top);
  });
}

}  // namespace

void pool_images(const KernelSet& kernels, ThreadPool& pool, Pooling pooling, Index batch,
                 Index channels, const Window& window, const float* x, float* y, Index y_stride) {
  const WindowAxis& down = window[0];
  for_lines(pool, batch, channels, window, x, {y, y_stride > 0 ? y_stride : channels},
            [&](const WindowLine& line, Index index, Index) {
              if (pooling == Pooling::maximum) {
                kernels.layers->max_pool(line);
              } else if (pooling == Pooling::average) {
                kernels.layers->average_pool(line, line.lines, false);
              } else {
                kernels.layers->average_pool(
                    line, taps_before(down, index, down.size + down.pad_end), true);
              }
            });
}

void find_maxima(const KernelSet& kernels, ThreadPool& pool, Index batch, Index channels,
                 const Window& window, const float* x, std::int32_t* maxima) {
  const Index width = window[1].size;
  for_lines(pool, batch, channels, window, x, {reinterpret_cast<float*>(maxima), channels},
            [&](const WindowLine& line, Index, Index top) {
              kernels.gradients->find_maxima(line, top * width, window[0].dilation * width);
            });
}

}  // namespace skerry::cpu
