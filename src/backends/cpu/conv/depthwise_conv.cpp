// A depthwise convolution does few multiplications for each element, so memory sets its speed. It
// takes all its channels at once, to read and write memory in order. It can also take the mean of
// each line while that is in L1, for the squeeze of squeeze-and-excite.

#include "backends/cpu/conv/convolution.h"

namespace skerry::cpu {
namespace {

class DepthwiseConv final : public Convolution {
 public:
  using Convolution::Convolution;

  std::string_view name() const override { return group_ > 1 ? "narrow groups" : "depthwise"; }

  void run(ThreadPool& pool, const Operands& o) const override {
    run_tasks(pool, threads_, tiling_.tasks(), [&](Index task, int) {
      const auto [first, end] = tiling_.panels_of(task);
      compute(o, tiling_.rows_of(task),
              {panels_.first(first), std::min(panels_.first(end), channels_)});
    });
  }

  Bands bands() const override { return {down_, 1}; }

  void run_lines(ThreadPool& /*pool*/, const Operands& o, Span lines) const override {
    compute(o, lines, {0, channels_});
  }

 private:
  void compute(const Operands& o, Span lines, Span columns) const {
    const Index pitch = panels_.padded_total();
    const Index line_stride = across_.size * channels_;
    for (Index line = lines.begin; line < lines.end; ++line) {
      const auto [first_tap, taps, top] = taps_inside(down_, line % down_.out);
      const float* in = o.x + (line / down_.out * down_.size + top) * line_stride + columns.begin;
      const OutputRows out = {o.y.data + line * across_.out * o.y.stride + columns.begin,
                              o.y.stride};
      kernels_.layers->depthwise(
          {in, taps, down_.dilation * line_stride, channels_, across_, columns.size(), out},
          {o.weights + first_tap * across_.kernel * group_ * pitch + columns.begin, pitch}, group_,
          shifted(o.epilogue, line * across_.out, columns.begin));
      if (o.line_means == nullptr) continue;
      kernels_.reduce_columns(Reduction::sum, {out.data, out.stride},
                              o.line_means + line * channels_ + columns.begin, across_.out,
                              columns.size(), 1 / static_cast<float>(across_.out));
    }
  }

  const int group_ = static_cast<int>(shape_.in_channels);
  const Index channels_ = shape_.groups * group_;
  const Panels panels_{kernels_, channels_};

  // With few lines, threads divide the channels instead.
  const Index lines_ = shape_.batch * down_.out;
  const Tiling tiling_{lines_, lines_, panels_.count(), threads_, lines_ < 7 * threads_};
};

}  // namespace

SharedConvolution make_depthwise(const KernelSet& kernels, const ConvShape& shape, int threads) {
  // A multiply-add here takes about four times as long as one of a product.
  threads = worthwhile_threads(kernels, 4.0 * static_cast<double>(shape.macs()), threads);
  return std::make_shared<DepthwiseConv>(kernels, shape, threads);
}

}  // namespace skerry::cpu
