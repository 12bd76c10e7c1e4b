#include "kernels/channelwise.h"

namespace skerry::kernels {

void pool_images(const KernelSet& kernels, ThreadPool& pool, Pooling pooling, Index batch,
                 Index channels, const Window& window, const float* x, float* y, Index y_stride) {
  const Slide& down = window[0];
  const Slide& across = window[1];
  const Index width = across.size * channels;
  const Index stride = y_stride > 0 ? y_stride : channels;
  const Index cost = across.out * channels * divide_up(volume(window, &Slide::kernel), 4);
  pool.run_ranges(batch * down.out, cost, [&](Index begin, Index end, int) {
    for (Index index = begin; index < end; ++index) {
      const auto [first_tap, taps, top] = taps_inside(down, index % down.out);
      const WindowLine line = {x + (index / down.out * down.size + top) * width,
                               taps,
                               down.dilation * width,
                               channels,
                               across,
                               channels,
                               {y + index * across.out * stride, stride}};
      if (pooling == Pooling::maximum) {
        kernels.layers->max_pool(line);
      } else if (pooling == Pooling::average) {
        kernels.layers->average_pool(line, taps, false);
      } else {
        kernels.layers->average_pool(
            line, taps_before(down, index % down.out, down.size + down.pad_end), true);
      }
    }
  });
}

}  // namespace skerry::kernels
