// Convolution of bytes that skips the padding, for small images: on 7x7 pixels, 18% of the taps of
// a 3x3 window lie there.
//
// The output is cut into strips of neighbouring columns whose windows meet the image with the same
// taps across. For one line of the window, the pixels of a strip that meet the image are then
// neighbouring rows of one product. Exact sums may be taken in any order.
//
// Padding holds the zero point, so it adds nothing only if that is 0, as it is after a ReLU. Other
// inputs go to the usual method.

#include "backends/cpu/quantized/integer_conv.h"

namespace skerry::cpu {
namespace {

class IntegerBorders final : public IntegerConvolution {
 public:
  IntegerBorders(const KernelSet& kernels, IntegerMethod method, const ConvShape& shape,
                 int threads, SharedIntegerConv usual)
      : IntegerConvolution(kernels, shape, threads),
        multiply_(byte_kernel(kernels, method)),
        usual_(std::move(usual)) {
    for (Index x = 0; x < across_.out; ++x) {
      const TapsInside taps = taps_inside(across_, x);
      if (x == 0 || taps.first != strips_.back().taps.first ||
          taps.count != strips_.back().taps.count)
        strips_.push_back({{x, x}, taps});
      ++strips_.back().columns.end;
    }
  }

  std::string_view name() const override { return "int8 clipped direct"; }
  Index scratch_bytes() const override {
    return std::max(IntegerConvolution::scratch_bytes(), usual_->scratch_bytes());
  }

  void run(ThreadPool& pool, const Operands& o) const override {
    if (o.zero != 0) return usual_->run(pool, o);
    // A panel stays in the cache for all images.
    for_tasks(pool, o.scratch, panels_.count() * shape_.batch, [&](Index task, std::byte* scratch) {
      run_panel(o, task % shape_.batch, task / shape_.batch, scratch);
    });
  }

 private:
  struct Strip {
    Span columns;
    TapsInside taps;  // Of its first column
  };

  /// Adds one line of the window to the sums of a strip, which are dense rows of its own.
  void add_line(const Byte* image, Index tap, const Strip& strip, Product product,
                std::byte* scratch) const {
    const auto [top, lines, position] = outputs_inside(down_, tap);
    const Index width = strip.columns.size();
    if (lines <= 0 || strip.taps.count == 0) return;
    const float** rows = pointers_.in(scratch);
    for (Index y = 0; y < lines; ++y) {
      const Index line = position + y * down_.stride;
      point_at_bytes(rows + y * width,
                     image + (line * across_.size + strip.taps.position) * shape_.in_channels,
                     across_.stride * shape_.in_channels, width);
    }
    const Run run = {0, strip.taps.count * words_};
    product.rows = rows;
    product.row_count = lines * width;
    product.runs = &run;
    product.run_count = 1;
    product.panel += strip.taps.first * words_ * product.out.stride;
    product.out.data += (strip.columns.begin * down_.out + top * width) * product.out.stride;
    product.partial = {product.out.data, product.out.stride};
    multiply_(product);
  }

  void run_panel(const Operands& o, Index image, Index panel, std::byte* scratch) const {
    const Index padded = panels_.padded(panel);
    const Index depth = down_.kernel * across_.kernel * words_;
    const Index line_size = across_.kernel * words_ * padded;
    const float* end = o.weights + panels_.padded_total() * depth;
    float* by_strip = by_strip_.in(scratch);
    std::fill_n(by_strip, pixels_ * padded, 0.0F);
    for (Index tap = 0; tap < down_.kernel; ++tap) {
      const float* weights = o.weights + panels_.first(panel) * depth + tap * line_size;
      const Index half = std::min<Index>(line_size, end - weights - line_size) / 2;
      for (const Strip& strip : strips_) {
        // Each strip prefetches its share of the next line's weights.
        const Index first = half * strip.columns.begin / across_.out;
        const Index count = half * strip.columns.end / across_.out - first;
        const float* next = weights + line_size + first;
        add_line(o.x + image * down_.size * across_.size * shape_.in_channels, tap, strip,
                 {.panel = weights,
                  .columns = panels_.columns(panel),
                  .out = {by_strip, padded},
                  .lookahead = {lookahead(next, count), lookahead(next + half, count)}},
                 scratch);
      }
    }
    float* sums = sums_.in(scratch);
    for (const Strip& strip : strips_) {
      const Index size = strip.columns.size() * padded;
      for (Index y = 0; y < down_.out; ++y, by_strip += size)
        std::copy_n(by_strip, size, sums + (y * across_.out + strip.columns.begin) * padded);
    }
    const Span pixels = {image * pixels_, (image + 1) * pixels_};
    const Span columns = {panels_.first(panel), panels_.first(panel) + panels_.columns(panel)};
    write(o, rescaling(o, columns.begin), {{sums, padded}}, pixels, columns);
    finish(o, pixels, columns);
  }

  const BlockedSum::Kernel multiply_;
  const SharedIntegerConv usual_;
  std::vector<Strip> strips_;
  const Index words_ = shape_.in_channels / 4;  // Of a tap
  const Index pixels_ = down_.out * across_.out;
  const Panels panels_{kernels_, shape_.out_channels};
  const ScratchLayout::Array<const float*> pointers_ = layout_.add<const float*>(pixels_);
  const ScratchLayout::Array<float> by_strip_ = layout_.add<float>(pixels_ * panels_.widest());
  const ScratchLayout::Array<float> sums_ = layout_.add<float>(pixels_ * panels_.widest());
};

Index taps_in_image(const WindowAxis& axis) {
  Index count = 0;
  for (Index i = 0; i < axis.out; ++i) count += taps_inside(axis, i).count;
  return count;
}

}  // namespace

SharedIntegerConv skipping_padding(const KernelSet& kernels, const PackedIntegers& weights,
                                   const ConvShape& shape, int threads, SharedIntegerConv usual) {
  const WindowAxis& down = shape.window[0];
  const WindowAxis& across = shape.window[1];
  const Index tasks = Panels(kernels, shape.out_channels).count() * shape.batch;
  // A strip at the edge has a row for each line, and a short sum would not pay for its stores.
  const bool suits =
      has_plain_bytes(weights, shape) && byte_shift(kernels, staging_of(weights.method)) == 0 &&
      shape.in_channels % 4 == 0 && shape.in_channels >= 128 && across.dilation == 1 &&
      down.out >= 5 && down.out * across.out <= 512 && tasks * 8 >= round_up(tasks, threads) * 7;
  const Index taps = down.out * down.kernel * across.out * across.kernel;
  if (!suits || taps_in_image(down) * taps_in_image(across) * 16 > taps * 15) return usual;
  return std::make_shared<IntegerBorders>(kernels, weights.method, shape, threads,
                                          std::move(usual));
}

}  // namespace skerry::cpu
