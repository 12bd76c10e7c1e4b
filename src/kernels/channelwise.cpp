// Layers that keep channels apart: depthwise convolution and pooling, one output line at a time.

#include "kernels/channelwise.h"

#include "kernels/convolution.h"
#include "kernels/panels.h"

namespace skerry::kernels {
namespace {

/// Calls `body(line, index, first_tap)` for each output line of the batch.
template <class Body>
void for_lines(ThreadPool& pool, Index batch, Index channels, const Window& window, const float* x,
               OutputRows y, const Body& body) {
  const Slide& down = window[0];
  const Slide& across = window[1];
  const Index width = across.size * channels;
  const Index cost = across.out * channels * divide_up(volume(window, &Slide::kernel), 4);
  pool.run_ranges(batch * down.out, cost, [&](Index begin, Index end, int) {
    for (Index index = begin; index < end; ++index) {
      const Index out = index % down.out;
      const Index skipped = taps_before(down, out, 0);
      const Index lines = taps_before(down, out, down.size) - skipped;
      const Index top =
          lines > 0 ? out * down.stride - down.pad_begin + skipped * down.dilation : 0;
      body(WindowLine{x + (index / down.out * down.size + top) * width,
                      lines,
                      down.dilation * width,
                      channels,
                      across,
                      channels,
                      {y.data + index * across.out * y.stride, y.stride}},
           index, skipped * across.kernel);
    }
  });
}

class DepthwiseConv final : public Convolution {
 public:
  DepthwiseConv(const KernelSet& kernels, ConvShape shape)
      : kernels_(kernels), shape_(std::move(shape)) {}

  std::string_view name() const override { return "depthwise"; }
  Index scratch_bytes() const override { return 0; }

  void run(ThreadPool& pool, const Operands& o) const override {
    const Index pitch = round_up(shape_.groups, kernels_.lanes);
    for_lines(pool, shape_.batch, shape_.groups, shape_.window, o.x, o.y,
              [&](const WindowLine& line, Index index, Index first_tap) {
                kernels_.layers->depthwise(line, {o.weights + first_tap * pitch, pitch},
                                           shifted(o.epilogue, index * line.across.out, 0));
              });
  }

 private:
  const KernelSet& kernels_;
  const ConvShape shape_;
};

}  // namespace

std::shared_ptr<const Convolution> make_depthwise(const KernelSet& kernels,
                                                  const ConvShape& shape) {
  return std::make_shared<DepthwiseConv>(kernels, shape);
}

void pool_images(const KernelSet& kernels, ThreadPool& pool, Pooling pooling, Index batch,
                 Index channels, const Window& window, const float* x, float* y) {
  const Slide& down = window[0];
  for_lines(pool, batch, channels, window, x, {y, channels},
            [&](const WindowLine& line, Index index, Index) {
              if (pooling == Pooling::maximum) return kernels.layers->max_pool(line);
              const bool padded = pooling == Pooling::padded_average;
              const Index lines =
                  padded ? taps_before(down, index % down.out, down.size + down.pad_end)
                         : line.lines;
              kernels.layers->average_pool(line, lines, padded);
            });
}

}  // namespace skerry::kernels
