#include "backends/cpu/tensor/channelwise.h"

#include "backends/cpu/schedule/tiling.h"
#include "backends/cpu/simd/gradient_kernels.h"

namespace skerry::cpu {
namespace {

/// Calls `body(line, y, top)` for each output line, with its number and the first that it reads.
void for_lines(Span lines, Index channels, const Window& window, const float* x, OutputRows y,
               FunctionRef<void(const WindowLine&, Index, Index)> body) {
  const WindowAxis& down = window[0];
  const WindowAxis& across = window[1];
  const Index width = across.size * channels;
  for (Index index = lines.begin; index < lines.end; ++index) {
    const auto [first_tap, taps, top] = taps_inside(down, index % down.out);
    const WindowLine line = {x + (index / down.out * down.size + top) * width,
                             taps,
                             down.dilation * width,
                             channels,
                             across,
                             channels,
                             {y.data + index * across.out * y.stride, y.stride}};
    body(line, index % down.out, top);
  }
}

}  // namespace

Index pooled_line_cost(Index channels, const Window& window) {
  return window[1].out * channels * divide_up(volume(window, &WindowAxis::kernel), 4);
}

void pool_lines(const KernelSet& kernels, Pooling pooling, Span lines, Index channels,
                const Window& window, const float* x, OutputRows y) {
  const WindowAxis& down = window[0];
  for_lines(lines, channels, window, x, y, [&](const WindowLine& line, Index index, Index) {
    if (pooling == Pooling::maximum) {
      kernels.layers->max_pool(line);
    } else if (pooling == Pooling::average) {
      kernels.layers->average_pool(line, line.lines, false);
    } else {
      kernels.layers->average_pool(line, taps_before(down, index, down.size + down.pad_end), true);
    }
  });
}

void find_maxima(const KernelSet& kernels, ThreadPool& pool, Index batch, Index channels,
                 const Window& window, const float* x, std::int32_t* maxima) {
  const Index width = window[1].size;
  const auto find = [&](const WindowLine& line, Index, Index top) {
    kernels.gradients->find_maxima(line, top * width, window[0].dilation * width);
  };
  pool.run_ranges(batch * window[0].out, pooled_line_cost(channels, window),
                  [&](Index begin, Index end, int) {
                    for_lines({begin, end}, channels, window, x,
                              {reinterpret_cast<float*>(maxima), channels}, find);
                  });
}

}  // namespace skerry::cpu
