// Convolution as a product of windows and packed weights, in blocks that suit L2.

#include "base/cpu.h"
#include "kernels/panels.h"
#include "kernels/patches.h"

namespace skerry::kernels {
namespace {

using Staging = Patches::Staging;

/// Part `i` of `parts` of a lookahead.
Lookahead part_of(Lookahead whole, Index parts, Index i) {
  const Span span = share(std::max<Index>(whole.bytes, 0), parts, i);
  return {static_cast<const std::byte*>(whole.start) + span.begin, span.size()};
}

class DirectConv final : public Convolution {
 public:
  DirectConv(const KernelSet& kernels, const ConvShape& shape, int threads, Staging staging)
      : kernels_(kernels),
        shape_(shape),
        staging_(staging),
        patches_(kernels, shape, staging),
        panels_(kernels, shape.out_channels),
        sum_(patches_.runs(), staging == Staging::bf16),
        weights_size_(shape.groups * panels_.padded_total() * sum_.depth()),
        threads_(threads) {
    const auto l2 = static_cast<Index>(l2_cache_bytes() / sizeof(float));
    const Index pixels = shape.batch * volume(shape.window, &Slide::out);
    Index read = shape.groups * shape.in_channels;  // New floats for each output pixel
    for (const Slide& slide : shape.window) read *= std::min(slide.stride, slide.kernel);
    // Weights that stay in L2 let the image stream by in small blocks. Larger ones stream by
    // themselves, once for each block, which is therefore as large as L2 allows.
    weights_stay_ = weights_size_ <= l2 / 2;
    const Index fit =
        weights_stay_ ? l2 / 8 / (read + shape.groups * shape.out_channels) : l2 / 2 / read;
    const Index tile = kernels.layers->tile_rows;
    const Index rows = round_up(std::max(fit, 8 * tile), tile);
    const Index unit = patches_.unit();
    tiling_ = Tiling(pixels / unit, divide_up(rows, unit), shape.groups * panels_.count(), threads,
                     weights_size_ > pixels * read);
    patches_.reserve(layout_, tiling_.tallest() * unit);
    partial_ = layout_.add<float>(sum_.partial_size(tiling_.tallest() * unit, panels_));
  }

  std::string_view name() const override {
    if (staging_ == Staging::bf16) return "bf16";
    return sum_.depth() == shape_.in_channels ? "gemm" : "direct";
  }
  Index scratch_bytes() const override { return layout_.bytes() * threads_; }

  void run(ThreadPool& pool, const Operands& operands) const override {
    run_tasks(pool, threads_, tiling_.tasks(), [&](Index task, int worker) {
      run_task(task, operands, operands.scratch + worker * layout_.bytes());
    });
  }

 private:
  Span pixels_of(Index task) const {
    const Span units = tiling_.rows_of(task);
    return {units.begin * patches_.unit(), units.end * patches_.unit()};
  }

  void run_task(Index task, const Operands& o, std::byte* scratch) const {
    const Span pixels = pixels_of(task);
    const float* const* rows = patches_.find(o.x, o.prologue, pixels, scratch);

    // Once a thread has the weights, it fetches what its next block reads and writes instead.
    const bool has_weights = weights_stay_ && task % divide_up(tiling_.blocks, threads_) > 0;
    const Span next = (task + 1) % tiling_.blocks > 0 ? pixels_of(task + 1) : Span{};
    const Lookahead input = patches_.input_of(o.x, next);
    const Lookahead output =
        lookahead(o.y.data + next.begin * o.y.stride, next.size() * o.y.stride);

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
          .lookahead = {part_of(input, panels.size(), i - panels.begin),
                        part_of(output, panels.size(), i - panels.begin)},
      };
      sum_.multiply(kernels_, product, partial_.in(scratch),
                    has_weights ? nullptr : o.weights + weights_size_);
    }
  }

  const KernelSet& kernels_;
  const ConvShape shape_;
  const Staging staging_;
  Patches patches_;
  const Panels panels_;
  const Summation sum_;
  const Index weights_size_;
  const int threads_;
  bool weights_stay_;
  Tiling tiling_;
  ScratchLayout layout_;
  ScratchLayout::Array<float> partial_;
};

}  // namespace

std::shared_ptr<const Convolution> make_direct(const KernelSet& kernels, Method method,
                                               ConvShape shape, int threads, bool with_prologue) {
  const Staging staging = method == Method::bf16 ? Staging::bf16
                          : with_prologue        ? Staging::prologue
                                                 : Staging::padding;
  // Staged blocks are made of lines, so a single long line is better seen as a column.
  const Slide& down = shape.window[0];
  if (down.size == 1 && covered(down) == 1 && !is_padded(down) &&
      (staging != Staging::padding || is_padded(shape.window[1]))) {
    std::swap(shape.window[0], shape.window[1]);
  }
  return std::make_shared<DirectConv>(kernels, shape, threads, staging);
}

}  // namespace skerry::kernels
