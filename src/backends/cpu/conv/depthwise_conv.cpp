#include "backends/cpu/conv/depthwise_conv.h"

#include <cstring>

namespace skerry::cpu {
namespace {

/// Pixels that the first layer makes at a time: enough tiles to pay for a call, and still in L1.
constexpr Index step_pixels = 96;

/// Floats in the band. When it is full, the lines that are still needed move to its start.
constexpr Index band_size = 32768;

}  // namespace

DepthwiseConv::DepthwiseConv(const KernelSet& kernels, const ConvShape* first,
                             const ConvShape& shape, int threads)
    : Convolution(kernels, shape, threads) {
  // A multiply-add here takes about four times as long as one of a product.
  const auto first_macs = static_cast<double>(first != nullptr ? first->macs() : 0);
  threads_ =
      worthwhile_threads(kernels, 4.0 * static_cast<double>(shape.macs()) + first_macs, threads);
  // Threads that divide the lines each recompute the first layer where their windows overlap. So
  // with few lines they divide the channels instead.
  const Index lines = shape.batch * down_.out;
  tiling_ = Tiling(lines, lines, panels_.count(), threads_, lines < 7 * threads_);
  if (first == nullptr) return;

  const Indirection indirection(kernels, *first);
  const Index width = std::max<Index>(across_.size, 1);
  const Index line = width * panels_.widest();
  const Index step = std::max(divide_up(step_pixels, width), std::min(down_.stride, down_.size));
  const Index capacity = std::min(std::max(reach(down_) + 2 * step, band_size / line), down_.size);
  first_.emplace(indirection, BlockedSum(indirection.runs()), step, capacity,
                 layout_.add<float>(capacity * line), ScratchLayout::Array<float>());
  first_->indirection.reserve(layout_, step * width);
  first_->partial = layout_.add<float>(first_->sum.partial_size(step * width, panels_));
}

/// Computes some output lines of one image, for some channels.
struct DepthwiseConv::Task {
  void run(Span lines) {
    const WindowAxis& down = c.down_;
    const WindowAxis& across = c.across_;
    const Index pitch = c.panels_.padded_total();
    const Index last_needed =
        std::min(down.size, (lines.end - 1) * down.stride - down.pad_begin + reach(down));
    for (Index y = lines.begin; y < lines.end; ++y) {
      const auto [first_tap, taps, top] = taps_inside(down, y);
      const Index index = image * down.out + y;
      const float* in = taps > 0 ? find_lines(y, top, taps, last_needed) : nullptr;
      const OutputRows out = {o.y.data + index * across.out * o.y.stride + columns.begin,
                              o.y.stride};
      c.kernels_.layers->depthwise(
          {in, taps, down.dilation * line_stride, pixel_stride, across, columns.size(), out},
          {o.weights + first_tap * across.kernel * c.group_ * pitch + columns.begin, pitch},
          c.group_, shifted(o.epilogue, index * across.out, columns.begin));
      if (extras.line_means == nullptr) continue;
      c.kernels_.reduce_columns(Reduction::sum, {out.data, out.stride},
                                extras.line_means + index * c.channels_ + columns.begin, across.out,
                                columns.size(), 1 / static_cast<float>(across.out));
    }
  }

  /// Where input line `top` lies, the first of the `taps` that output line `y` reads.
  const float* find_lines(Index y, Index top, Index taps, Index limit) {
    const WindowAxis& down = c.down_;
    if (!c.first_) return o.x + (image * down.size + top) * line_stride + columns.begin;
    // With dilation, a later window may start on a line above this one's first.
    const Index start = std::clamp<Index>(y * down.stride - down.pad_begin, 0, top);
    return make_lines({start, top + (taps - 1) * down.dilation + 1}, limit) +
           (top - start) * line_stride;
  }

  /// Runs the first layer until the band holds the lines `wanted`, and gives the first of them. It
  /// makes no line from `limit` on.
  const float* make_lines(Span wanted, Index limit) {
    const FirstLayer& first = *c.first_;
    const Index width = c.across_.size;
    float* band = first.band.in(scratch);
    if (held.end <= wanted.begin) held = {wanted.begin, wanted.begin};
    while (held.end < wanted.end) {
      const Index count = std::min(first.step, limit - held.end);
      if (held.size() + count > first.capacity) {
        std::memmove(band, band + (wanted.begin - held.begin) * line_stride,
                     (held.end - wanted.begin) * line_stride * sizeof(float));
        held.begin = wanted.begin;
      }
      const Index pixel = (image * c.down_.size + held.end) * width;
      const Span pixels = {pixel, pixel + count * width};
      const Index depth = first.sum.depth();
      const float* panel = extras.first_weights + columns.begin * depth;
      const Index following =
          std::min(pixel_stride, c.panels_.padded_total() - columns.begin - pixel_stride) * depth;
      const Product product = {
          .rows = first.indirection.find({o.x}, pixels, scratch),
          .row_count = pixels.size(),
          .panel = panel,
          .columns = columns.size(),
          .out = {band + held.size() * line_stride, pixel_stride},
          .epilogue = shifted(extras.first_epilogue, 0, columns.begin),
          .lookahead = {first.indirection.input_of(o.x, {pixels.end, pixels.end + pixels.size()}),
                        lookahead(panel + pixel_stride * depth,
                                  held.end + count == limit ? following : 0)},
      };
      if (width > 0) first.sum.multiply(c.kernels_, product, first.partial.in(scratch));
      held.end += count;
    }
    return band + (wanted.begin - held.begin) * line_stride;
  }

  const DepthwiseConv& c;
  const Operands& o;
  const Extras& extras;
  std::byte* const scratch;
  const Index image;
  const Span columns;
  // Floats from one pixel of the input to the next.
  const Index pixel_stride = c.first_ ? round_up(columns.size(), c.kernels_.lanes) : c.channels_;
  const Index line_stride = c.across_.size * pixel_stride;
  Span held{};  // The lines in the band
};

void DepthwiseConv::run(ThreadPool& pool, const Operands& operands, const Extras& extras) const {
  for_tasks(pool, operands.scratch, tiling_.tasks(), [&](Index task, std::byte* scratch) {
    run_lines(operands, extras, tiling_.rows_of(task), tiling_.panels_of(task), scratch);
  });
}

void DepthwiseConv::run_lines(const Operands& operands, const Extras& extras, Span all_lines,
                              Span panels, std::byte* scratch) const {
  // Without a first layer it takes all its channels at once, to read and write memory in order.
  const Index together = first_ ? 1 : panels.size();
  for_images(all_lines, down_.out, [&](Index image, Span lines) {
    for (Index panel = panels.begin; panel < panels.end; panel += together) {
      const Span columns = {panels_.first(panel),
                            std::min(panels_.first(panel + together), channels_)};
      Task{*this, operands, extras, scratch, image, columns}.run(lines);
    }
  });
}

}  // namespace skerry::cpu
