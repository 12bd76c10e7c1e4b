// The gradient of a convolution's weights is a GEMM that sums over pixels. Its left operand is the
// transposed output gradient of a block of pixels, and its right one their windows, packed a panel
// at a time. Threads cannot share one total without changing the order of the sum, so the pixels
// are cut into chunks that each have their own, and those are added in a fixed order.

#include "backends/cpu/conv/conv_gradients.h"

namespace skerry::cpu {
namespace {

/// The pixels in one product. Their panel is read again for each tile, so it should nearly fit L1.
constexpr Index block_pixels = 384;

/// Filters in one product, whose transposed gradient then takes a quarter of the smallest L2.
constexpr Index block_filters = 96;

/// Rows of that gradient are this far apart, so that they fall into different cache sets.
constexpr Index pitch = block_pixels + 16;

class DenseGradient final : public ConvGradient {
 public:
  DenseGradient(const KernelSet& kernels, const ConvShape& shape, int threads)
      : ConvGradient(kernels, shape,
                     worthwhile_threads(kernels, static_cast<double>(shape.macs()), threads)) {
    for (const Run& run : indirection_.runs()) {
      if (!runs_.empty() && runs_.back().offset + runs_.back().length == run.offset) {
        runs_.back().length += run.length;
      } else {
        runs_.push_back(run);
      }
    }
    indirection_.reserve(layout_, step_ * indirection_.unit());
    shared_floats_ = chunks_ > 1 ? chunks_ * size_ : 0;
  }

  void run(ThreadPool& pool, const Operands& o) const override {
    float* totals = chunks_ > 1 ? shared_in(o.scratch) : o.out;
    for_tasks(pool, o.scratch, chunks_ * shares_, [&](Index task, std::byte* scratch) {
      const Span filters = share(shape_.groups * shape_.out_channels, shares_, task % shares_);
      const Span units = share(units_, chunks_, task / shares_);
      float* total = totals + task / shares_ * size_;
      const Index steps = divide_up(units.size(), step_);
      for (Index i = 0; i < steps; ++i) {
        const Span part = share(units.size(), steps, i);
        const Span pixels = {(units.begin + part.begin) * indirection_.unit(),
                             (units.begin + part.end) * indirection_.unit()};
        const float* const* windows = indirection_.find({o.source}, pixels, scratch);
        for (Index first = 0; first < pixels.size(); first += block_pixels) {
          const Span block = {pixels.begin + first,
                              std::min(pixels.begin + first + block_pixels, pixels.end)};
          add_block(o.gradient, windows + first, block, filters, i + first > 0, total, scratch);
        }
      }
    });
    if (chunks_ > 1) add_chunks(pool, totals, chunks_, size_, o.out);
  }

 private:
  void add_block(const float* gradient, const float* const* windows, Span pixels, Span filters,
                 bool adds, float* total, std::byte* scratch) const {
    const Index width = shape_.groups * shape_.out_channels;
    std::array<const float*, block_filters> rows;
    point_at_rows(rows.data(), transposed_.in(scratch), pitch, block_filters);
    const Run all = {0, pixels.size()};
    for (Index filter = filters.begin, count = 0; filter < filters.end; filter += count) {
      const Index group = filter / shape_.out_channels;
      const Index left = std::min(filters.end, (group + 1) * shape_.out_channels) - filter;
      count = divide_up(left, divide_up(left, block_filters));
      kernels_.transpose({gradient + pixels.begin * width + filter, width},
                         {transposed_.in(scratch), pitch}, pixels.size(), count);
      for (Index i = 0; i < panels_.count(); ++i) {
        float* out = total + filter * depth_ + panels_.first(i);
        gather_panel(windows, pixels.size(), group, i, panel_.in(scratch));
        kernels_.layers->multiply({.rows = rows.data(),
                                   .row_count = count,
                                   .runs = &all,
                                   .run_count = 1,
                                   .panel = panel_.in(scratch),
                                   .columns = panels_.columns(i),
                                   .out = {out, depth_},
                                   .epilogue = {.residual = {adds ? out : nullptr, depth_}}});
      }
    }
  }

  /// Packs some columns of the windows, which may come from several runs.
  void gather_panel(const float* const* windows, Index count, Index group, Index panel,
                    float* out) const {
    const Index first = panels_.first(panel);
    const Index end = first + panels_.columns(panel);
    const Index padded = panels_.padded(panel);
    if (end - first < padded) std::fill_n(out, count * padded, 0.0F);
    for (Index start = 0; const Run& run : runs_) {
      const Span part = {std::max(start, first), std::min(start + run.length, end)};
      if (part.size() > 0) {
        kernels_.gradients->gather_rows(
            windows, group * shape_.in_channels + run.offset + part.begin - start,
            {out + part.begin - first, padded}, count, part.size());
      }
      start += run.length;
    }
  }

  Indirection indirection_{kernels_, shape_};
  std::vector<Run> runs_;
  const Index depth_ = shape_.in_channels * volume(shape_.window, &WindowAxis::kernel);
  const Index size_ = shape_.groups * shape_.out_channels * depth_;
  const Panels panels_{kernels_, depth_};
  // The output pixels, in units of `Indirection::unit`.
  const Index units_ = shape_.batch * volume(shape_.window, &WindowAxis::out) / indirection_.unit();
  // The units whose windows are found at a time.
  const Index step_ = std::max<Index>(block_pixels / indirection_.unit(), 1);
  const Index chunks_ = chunks_for(divide_up(units_, step_), size_);
  // The tasks that one chunk's filters are divided into.
  const Index shares_ = chunks_ % threads_ == 0 || chunks_ > 3 * Index{threads_} ? 1 : threads_;
  const ScratchLayout::Array<float> transposed_ = layout_.add<float>(block_filters * pitch);
  const ScratchLayout::Array<float> panel_ =
      layout_.add<float>(block_pixels * kernels_.lanes * kernels_.layers->panel_vectors);
};

class DepthwiseGradient final : public ConvGradient {
 public:
  DepthwiseGradient(const KernelSet& kernels, const ConvShape& shape)
      : ConvGradient(kernels, shape, 1) {
    shared_floats_ = (chunks_ + 1) * size_;
  }

  void run(ThreadPool& pool, const Operands& o) const override {
    float* totals = shared_in(o.scratch);
    pool.run(chunks_, [&](Index chunk, int) {
      float* total = totals + chunk * size_;
      std::fill_n(total, size_, 0.0F);
      const Span lines = share(shape_.batch * down_.out, chunks_, chunk);
      for (Index line = lines.begin; line < lines.end; ++line) add_line(o, line, total);
    });
    float* sum = totals + chunks_ * size_;
    add_chunks(pool, totals, chunks_, size_, sum);
    kernels_.transpose({sum, shape_.groups}, {o.out, taps_}, taps_, shape_.groups);
  }

 private:
  void add_line(const Operands& o, Index line, float* total) const {
    const Index channels = shape_.groups;
    const auto [first_tap, taps, top] = taps_inside(down_, line % down_.out);
    for (Index t = 0; t < across_.kernel; ++t) {
      const auto [first, count, position] = outputs_inside(across_, t);
      for (Index y = 0; y < taps && count > 0; ++y) {
        const Index pixel =
            (line / down_.out * down_.size + top + y * down_.dilation) * across_.size + position;
        kernels_.gradients->dot_columns(
            {o.source + pixel * channels, across_.stride * channels},
            {o.gradient + (line * across_.out + first) * channels, channels},
            total + ((first_tap + y) * across_.kernel + t) * channels, count, channels);
      }
    }
  }

  const Index taps_ = volume(shape_.window, &WindowAxis::kernel);
  const Index size_ = taps_ * shape_.groups;
  const Index chunks_ = chunks_for(shape_.batch * down_.out, size_);
};

}  // namespace

SharedGradient make_filter_gradient(const KernelSet& kernels, const ConvShape& shape, int threads) {
  if (shape.groups > 1 && shape.in_channels == 1 && shape.out_channels == 1)
    return std::make_shared<DepthwiseGradient>(kernels, shape);
  if (auto winograd = make_winograd_gradient(kernels, shape, threads)) return winograd;
  return std::make_shared<DenseGradient>(kernels, shape, threads);
}

}  // namespace skerry::cpu
