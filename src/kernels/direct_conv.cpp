// Convolution as a product whose rows are windows, read where they lie: there is no im2col.
// Padding is made by copying a band of lines into scratch memory between zeros.

#include <cstring>

#include "base/cpu.h"
#include "kernels/convolution.h"
#include "kernels/panels.h"
#include "kernels/tiling.h"

namespace skerry::kernels {
namespace {

/// The pixels of the padded input that some window touches.
Index covered(const Slide& s) { return (s.out - 1) * s.stride + reach(s); }
bool is_padded(const Slide& s) { return s.pad_begin > 0 || covered(s) > s.size; }

class DirectConv final : public Convolution {
 public:
  DirectConv(const KernelSet& kernels, const ConvShape& shape, int threads)
      : kernels_(kernels),
        shape_(shape),
        down_(shape.window[0]),
        across_(shape.window[1]),
        channels_(shape.groups * shape.in_channels),
        staged_(is_padded(down_) || is_padded(across_)),
        height_(staged_ ? covered(down_) : down_.size),
        line_((staged_ ? covered(across_) : across_.size) * channels_),
        unit_(staged_ ? across_.out : 1),
        panels_(kernels, shape.out_channels),
        sum_(window_runs()),
        threads_(threads) {
    const auto l2 = static_cast<Index>(l2_cache_bytes() / sizeof(float));
    const Index filters = shape.groups * shape.out_channels;
    const Index pixels = shape.batch * down_.out * across_.out;
    const Index read =
        channels_ * std::min(down_.stride, down_.kernel) * std::min(across_.stride, across_.kernel);
    // Weights that stay in L2 let the image stream by in small blocks. Larger ones stream by
    // themselves, once for each block, which is therefore as large as L2 allows.
    weights_stay_ = weights_size() <= l2 / 2;
    const Index tile = kernels.layers->tile_rows;
    const Index fit = weights_stay_ ? l2 / 8 / (read + filters) : l2 / 2 / std::max<Index>(read, 1);
    const Index rows = round_up(std::max(fit, 8 * tile), tile);
    tiling_ = Tiling(pixels / unit_, divide_up(rows, unit_), shape.groups * panels_.count(),
                     threads, weights_size() > pixels * read);

    const Index tallest = tiling_.tallest() * unit_;
    pointers_ = layout_.add<const float*>(tallest);
    partial_ = layout_.add<float>(sum_.partial_size(tallest, panels_));
    Index lines = 0;
    for (Index block = 0; block < tiling_.blocks && staged_; ++block) {
      lines = std::max(lines, lines_read(tiling_.rows_of(block)).size());
    }
    band_ = layout_.add<float>(element_count(std::array{lines, line_}));
  }

  std::string_view name() const override {
    return sum_.depth() == shape_.in_channels ? "gemm" : "direct";
  }
  Index scratch_bytes() const override { return layout_.bytes() * threads_; }

  void run(ThreadPool& pool, const Operands& operands) const override {
    run_tasks(pool, threads_, tiling_.tasks(), [&](Index task, int worker) {
      run_task(task, operands, operands.scratch + worker * layout_.bytes());
    });
  }

 private:
  std::vector<Run> window_runs() const {
    std::vector<Run> runs;
    for (Index y = 0; y < down_.kernel; ++y) {
      for (Index x = 0; x < across_.kernel; ++x) {
        runs.push_back(
            {y * down_.dilation * line_ + x * across_.dilation * channels_, shape_.in_channels});
      }
    }
    return runs;
  }

  Index weights_size() const { return shape_.groups * panels_.padded_total() * sum_.depth(); }

  /// Lines are counted through the whole batch, as if its images were stacked.
  Index first_line_read(Index out_line) const {
    return out_line / down_.out * height_ + out_line % down_.out * down_.stride;
  }

  Span lines_read(Span out_lines) const {
    return {first_line_read(out_lines.begin), first_line_read(out_lines.end - 1) + reach(down_)};
  }

  void stage(const float* x, Span lines, float* band) const {
    const Index before = std::min(across_.pad_begin * channels_, line_);
    const Index inside = std::min(across_.size * channels_, line_ - before);
    for (Index line = lines.begin; line < lines.end; ++line, band += line_) {
      const Index y = line % height_ - down_.pad_begin;
      const Index count = y >= 0 && y < down_.size ? inside : 0;
      std::fill_n(band, before, 0.0F);
      if (count > 0)
        std::copy_n(x + (line / height_ * down_.size + y) * across_.size * channels_, count,
                    band + before);
      std::fill(band + before + count, band + line_, 0.0F);
    }
  }

  /// Points `rows` at the window of each of `pixels`. `image` starts at line `first_line`.
  void find_windows(const float* image, Index first_line, Span pixels, const float** rows) const {
    for (Index pixel = pixels.begin; pixel < pixels.end;) {
      const float* line = image + (first_line_read(pixel / across_.out) - first_line) * line_;
      for (Index x = pixel % across_.out; x < across_.out && pixel < pixels.end; ++x, ++pixel) {
        *rows++ = line + x * across_.stride * channels_;
      }
    }
  }

  void run_task(Index task, const Operands& o, std::byte* scratch) const {
    const Span units = tiling_.rows_of(task);
    const Span pixels = {units.begin * unit_, units.end * unit_};
    const float** rows = pointers_.in(scratch);
    if (staged_) {
      stage(o.x, lines_read(units), band_.in(scratch));
      find_windows(band_.in(scratch), lines_read(units).begin, pixels, rows);
    } else {
      find_windows(o.x, 0, pixels, rows);
    }

    const Span panels = tiling_.panels_of(task);
    for (Index i = panels.begin; i < panels.end; ++i) {
      const Index group = i / panels_.count();
      const Index panel = i % panels_.count();
      const Index column = group * shape_.out_channels + panels_.first(panel);
      const Product product = {
          .rows = rows,
          .row_count = pixels.size(),
          .shift = group * shape_.in_channels,
          .panel =
              o.weights + (group * panels_.padded_total() + panels_.first(panel)) * sum_.depth(),
          .columns = panels_.columns(panel),
          .out = {o.y.data + pixels.begin * o.y.stride + column, o.y.stride},
          .epilogue = shifted(o.epilogue, pixels.begin, column),
      };
      sum_.multiply(kernels_, product, partial_.in(scratch), o.weights + weights_size());
    }
  }

  const KernelSet& kernels_;
  const ConvShape shape_;
  const Slide down_;
  const Slide across_;
  const Index channels_;
  const bool staged_;
  const Index height_;  // Of the image that windows are read from: the input, or its padded copy
  const Index line_;    // Floats in a line of that image
  const Index unit_;    // Pixels in a row of the tiling: whole lines, if they are staged
  const Panels panels_;
  const Summation sum_;
  const int threads_;
  bool weights_stay_;
  Tiling tiling_;
  ScratchLayout layout_;
  ScratchLayout::Array<const float*> pointers_;
  ScratchLayout::Array<float> partial_;
  ScratchLayout::Array<float> band_;
};

}  // namespace

std::shared_ptr<const Convolution> make_direct(const KernelSet& kernels, ConvShape shape,
                                               int threads) {
  // Blocks are made of lines, so a single long line is better seen as a column.
  const Slide& down = shape.window[0];
  if (down.size == 1 && covered(down) == 1 && !is_padded(down) && is_padded(shape.window[1])) {
    std::swap(shape.window[0], shape.window[1]);
  }
  return std::make_shared<DirectConv>(kernels, shape, threads);
}

}  // namespace skerry::kernels
