// Depthwise convolution of bytes, for any window. It holds the whole numbers in float lanes, where
// one instruction multiplies and adds them exactly, as long as a sum has at most 258 terms. The
// window's input lines wait as floats in a ring buffer in L1. Exact sums may be taken in any order,
// so the weights rotate with the ring, and no line is ever moved.

#include "backends/cpu/quantized/integer_conv.h"
#include "core/platform/cpu.h"

namespace skerry::cpu {
namespace {

/// Floats in the ring: with the bytes that pass by, they fit the smallest L1.
constexpr Index ring_size = 5120;

class IntegerDepthwise final : public IntegerConvolution {
 public:
  IntegerDepthwise(const KernelSet& kernels, const ConvShape& shape, int threads)
      : IntegerConvolution(
            kernels, shape,
            worthwhile_threads(kernels, 4.0 * static_cast<double>(shape.macs()), threads)) {
    // The ring holds the padding too, and room for a last strip of outputs that is not full.
    padded_.size = std::max((round_up(across_.out, 8) - 1) * across_.stride + reach(across_),
                            across_.pad_begin + across_.size);
    padded_.pad_begin = padded_.pad_end = 0;
    const Index unit = 2 * kernels.lanes;
    const Index fit = ring_size / (down_.kernel * padded_.size) / unit;
    width_ = std::min(std::max<Index>(fit, 1) * unit, round_up(channels_, kernels.lanes));
    // The input and output of a block stay in L2 while its channels take their turns.
    const Index line_bytes = (down_.stride * across_.size + across_.out) * channels_;
    const Index lines = std::max<Index>(static_cast<Index>(l2_cache_bytes()) / 2 / line_bytes, 4);
    tiling_ = Tiling(shape.batch * down_.out, lines, divide_up(channels_, width_), threads_,
                     shape.batch * down_.out < 7 * threads_);
    ring_ = layout_.add<float>(element_count(std::array{down_.kernel, padded_.size, width_}));
    held_ = layout_.add<Index>(down_.kernel);
    sums_ = layout_.add<float>(across_.out * width_);
  }

  std::string_view name() const override { return "int8 depthwise"; }

  void run(ThreadPool& pool, const Operands& o) const override {
    for_tasks(pool, o.scratch, tiling_.tasks(), [&](Index task, std::byte* scratch) {
      const Span lines = tiling_.rows_of(task);
      const Span parts = tiling_.panels_of(task);
      const Span columns = {parts.begin * width_, std::min(parts.end * width_, channels_)};
      for (Index c = columns.begin; c < columns.end; c += width_)
        run_lines(o, lines, {c, std::min(c + width_, channels_)}, scratch);
      finish(o, {lines.begin * across_.out, lines.end * across_.out}, columns);
    });
  }

 private:
  void run_lines(const Operands& o, Span lines, Span columns, std::byte* scratch) const {
    const Index taps = down_.kernel;
    const Index pitch = round_up(channels_, kernels_.lanes);
    const Index pixel = round_up(columns.size(), kernels_.lanes);
    const Index line = padded_.size * pixel;
    float* ring = ring_.in(scratch);
    Index* held = held_.in(scratch);  // The input line in each slot
    constexpr Index padding = -1;
    std::fill_n(held, taps, padding);
    std::fill_n(ring, taps * line, 0.0F);
    const Rescaling how = rescaling(o, columns.begin);
    const auto is_small = [](std::int32_t bias) { return bias >= -(1 << 23) && bias <= 1 << 23; };
    const bool may_fuse =
        group_ == 1 && o.epilogue.range && how.shift == nullptr &&
        (how.bias == nullptr || std::all_of(how.bias, how.bias + columns.size(), is_small));

    Index image = lines.begin / down_.out;
    Index y = lines.begin % down_.out;
    for (Index index = lines.begin; index < lines.end; ++index) {
      const Index turn = y * down_.stride % taps;
      for (Index t = 0; t < taps; ++t) {
        const Index slot = turn + t < taps ? turn + t : turn + t - taps;
        const Index at = y * down_.stride - down_.pad_begin + t * down_.dilation;
        const Index wanted = at >= 0 && at < down_.size ? image * down_.size + at : padding;
        if (std::exchange(held[slot], wanted) == wanted) continue;
        if (wanted == padding) {
          std::fill_n(ring + slot * line, line, 0.0F);
        } else {
          kernels_.integers->dequantize(
              {o.x + wanted * across_.size * channels_ + columns.begin, channels_}, o.zero, 1,
              {ring + slot * line + across_.pad_begin * pixel, pixel}, across_.size,
              columns.size());
        }
      }
      const OutputRows sums = {sums_.in(scratch), pixel};
      const Index first_row = (taps - turn) * across_.kernel * group_;
      const WindowLine window = {ring, taps, line, pixel, padded_, columns.size(), sums};
      const Rows weights = {o.weights + first_row * pitch + columns.begin, pitch};
      const Span pixels = {index * across_.out, (index + 1) * across_.out};
      const OutputBytes out = output(o, pixels.begin, columns.begin);
      if (!may_fuse ||
          !kernels_.integers->depthwise(window, weights, {how, *o.epilogue.range, out})) {
        kernels_.layers->depthwise(window, weights, group_, {});
        write(o, how, {{sums.data, pixel}, true}, pixels, columns);
      }
      if (++y < down_.out) continue;
      y = 0;
      ++image;
    }
  }

  WindowAxis padded_ = across_;
  const int group_ = static_cast<int>(shape_.in_channels);
  const Index channels_ = shape_.groups * group_;
  Index width_;  // Channels that are taken at a time
  Tiling tiling_;
  ScratchLayout::Array<float> ring_;
  ScratchLayout::Array<Index> held_;
  ScratchLayout::Array<float> sums_;
};

}  // namespace

SharedIntegerConv make_integer_depthwise(const KernelSet& kernels, const ConvShape& shape,
                                         int threads) {
  return std::make_shared<IntegerDepthwise>(kernels, shape, threads);
}

}  // namespace skerry::cpu
