// Depthwise 3x3 and 5x5 convolution of bytes, for CPUs with an exact dot product of four bytes.
// That instruction sums within a word, but a depthwise layer sums nothing across channels. So the
// kernel walks down the image with the last four lines of each channel in one word, and one
// instruction takes a column of the window.

#include "backends/cpu/quantized/integer_conv.h"

namespace skerry::cpu {
namespace {

/// The kernel walks down a block for each vector of channels. The cache lines of that walk must
/// stay in L1 for the next vectors, which share them.
constexpr Index block_lines = 16;

class DepthwiseQuads final : public IntegerConvolution {
 public:
  DepthwiseQuads(const KernelSet& kernels, const ConvShape& shape, int threads)
      : IntegerConvolution(
            kernels, shape,
            worthwhile_threads(kernels, 2.0 * static_cast<double>(shape.macs()), threads)) {}

  std::string_view name() const override { return "int8 depthwise"; }

  void run(ThreadPool& pool, const Operands& o) const override {
    run_tasks(pool, threads_, tiling_.tasks(), [&](Index task, int) {
      const Span lines = tiling_.rows_of(task);
      const Span parts = tiling_.panels_of(task);
      const Span columns = {parts.begin * cache_line,
                            parts.end == tiling_.panels ? channels_ : parts.end * cache_line};
      for (Index line = lines.begin; line < lines.end;) {
        const Index count = std::min(lines.end - line, down_.out - line % down_.out);
        run_lines(o, {line, line + count}, columns);
        line += count;
      }
      finish(o, {lines.begin * across_.out, lines.end * across_.out}, columns);
    });
  }

 private:
  static constexpr Index cache_line = 64;

  /// `lines` must lie within one image.
  void run_lines(const Operands& o, Span lines, Span columns) const {
    const Index image = lines.begin / down_.out;
    const ByteWindows windows = {
        .image = o.x + image * down_.size * across_.size * channels_ + columns.begin,
        .pixel_stride = channels_,
        .zero = o.zero,
        .down = down_,
        .across = across_,
        .first_line = lines.begin % down_.out,
        .lines = lines.size(),
        .channels = columns.size(),
        .weights = {o.weights + columns.begin, channels_},
    };
    kernels_.integers->depthwise_quads(windows, rescaling(o, columns.begin),
                                       o.epilogue.range ? &*o.epilogue.range : nullptr,
                                       output(o, lines.begin * across_.out, columns.begin));
  }

  const Index channels_ = shape_.groups;
  const Index lines_ = shape_.batch * down_.out;
  const Tiling tiling_{lines_, block_lines / down_.stride,
                       std::max<Index>(channels_ / cache_line, 1), threads_, lines_ < 7 * threads_};
};

}  // namespace

SharedIntegerConv make_depthwise_quads(const KernelSet& kernels, const ConvShape& shape,
                                       int threads) {
  return std::make_shared<DepthwiseQuads>(kernels, shape, threads);
}

}  // namespace skerry::cpu
