// Behind a max pool most of a convolution's output gradient is zero, so a dense product would waste
// most of its work. Here each pooled element that is not zero is one term of a sparse product. For
// the weights' gradient it adds a multiple of an input window to its filter, and for the input's
// gradient a multiple of its filter to that window.
//
// The sparse kernel moves only whole vectors, so both images and filters are copied with padding.

#include "backends/cpu/conv/conv_gradients.h"

namespace skerry::cpu {
namespace {

using Term = SparseProduct::Term;
using List = SparseProduct::List;

/// The layouts that both gradients use: where each vector of a window lies in a padded image, and
/// in a padded filter.
class PooledGradient : public ConvGradient {
 protected:
  PooledGradient(const KernelSet& kernels, const ConvShape& shape, Index pooled, int threads)
      : ConvGradient(kernels, shape,
                     worthwhile_threads(kernels, static_cast<double>(shape.macs()) / 2, threads)),
        pooled_(pooled) {
    const Index run_taps = across_.dilation == 1 ? across_.kernel : 1;
    run_ = run_taps * shape.in_channels;
    for (Index y = 0; y < down_.kernel; ++y) {
      for (Index x = 0; x < across_.kernel; x += run_taps, ++runs_) {
        for (Index k = 0; k < run_; k += kernels.lanes) {
          in_filter_.push_back(std::ssize(in_filter_) * kernels.lanes);
          in_image_.push_back(y * down_.dilation * line_ +
                              x * across_.dilation * shape.in_channels + k);
        }
      }
    }
    filter_ = std::ssize(in_filter_) * kernels.lanes;
    for (Index y = 0; y < down_.out; ++y) {
      for (Index x = 0; x < across_.out; ++x) {
        corners_.push_back(static_cast<std::int32_t>(y * down_.stride * line_ +
                                                     x * across_.stride * shape.in_channels));
      }
    }
  }

  static Index padded(const WindowAxis& s) {
    return std::max(padded_extent(s), s.pad_begin + s.size);
  }

  /// Where the first pixel lies in a padded image.
  Index origin() const { return down_.pad_begin * line_ + across_.pad_begin * shape_.in_channels; }
  Index width() const { return across_.size * shape_.in_channels; }

  const Index filters_ = shape_.out_channels;
  const Index pooled_;
  const Index line_ = padded(across_) * shape_.in_channels;  // Floats in a padded line
  // Floats in a padded image, with room for the last vector's overhang.
  const Index image_ = round_up(padded(down_) * line_ + kernels_.lanes, kernels_.lanes);
  Index filter_ = 0;  // In a padded filter
  Index run_ = 0;     // That lie side by side both in the image and in the filter
  Index runs_ = 0;
  std::vector<Index> in_image_;
  std::vector<Index> in_filter_;
  std::vector<std::int32_t> corners_;  // Of each output pixel's window
};

class PooledFilterGradient final : public PooledGradient {
 public:
  PooledFilterGradient(const KernelSet& kernels, const ConvShape& shape, Index pooled, int threads)
      : PooledGradient(kernels, shape, pooled, threads) {
    shared_floats_ = (chunks_ + 1) * size_;
  }

  void run(ThreadPool& pool, const Operands& o) const override {
    float* totals = shared_in(o.scratch);
    for_tasks(pool, o.scratch, chunks_, [&](Index chunk, std::byte* scratch) {
      float* total = totals + chunk * size_;
      std::fill_n(total, size_, 0.0F);
      std::fill_n(images_.in(scratch), together_ * image_, 0.0F);
      for (auto [image, end] = share(shape_.batch, chunks_, chunk); image < end; image += together_)
        add_images(o, {image, std::min(image + together_, end)}, total, scratch);
    });
    float* sum = totals + chunks_ * size_;
    add_chunks(pool, totals, chunks_, size_, sum);
    kernels_.activate({}, {sum, filter_ / runs_}, {o.out, run_}, filters_ * runs_, run_);
  }

 private:
  /// Pooled pixels at a time: enough to pay for a list, while their windows stay in the cache.
  static constexpr Index list_length = 160;

  void add_images(const Operands& o, Span images, float* total, std::byte* scratch) const {
    float* staged = images_.in(scratch);
    for (Index i = 0; i < images.size(); ++i) {
      kernels_.activate({}, {o.source + (images.begin + i) * down_.size * width(), width()},
                        {staged + i * image_ + origin(), line_}, down_.size, width());
    }
    std::array<std::int32_t, list_length> starts;
    for (Index first = 0; first < images.size() * pooled_; first += list_length) {
      const Index pixels = std::min(list_length, images.size() * pooled_ - first);
      for (Index p = 0; p < pixels; ++p)
        starts[p] = static_cast<std::int32_t>((first + p) / pooled_ * image_);
      Term* terms = terms_.in(scratch);
      std::int32_t count = 0;
      for (Index f = 0; f < filters_; ++f) {
        Index at = (images.begin * pooled_ + first) * filters_ + f;
        for (Index p = 0; p < pixels; ++p, at += filters_) {
          terms[count] = {starts[p] + corners_[o.maxima[at]], o.gradient[at]};
          count += o.gradient[at] != 0;
        }
        lists_.in(scratch)[f] = {count, static_cast<std::int32_t>(f * filter_)};
      }
      kernels_.gradients->multiply_sparse({staged, in_image_.data(), total, in_filter_.data(),
                                           std::ssize(in_image_), terms, lists_.in(scratch),
                                           filters_});
    }
  }

  // Images that are staged at a time.
  const Index together_ =
      std::max<Index>(std::min(list_length / pooled_, (Index{1} << 16) / image_), 1);
  const Index size_ = filters_ * filter_;
  const Index chunks_ = chunks_for(divide_up(shape_.batch, together_), size_);
  const ScratchLayout::Array<float> images_ = layout_.add<float>(together_ * image_);
  const ScratchLayout::Array<Term> terms_ = layout_.add<Term>(list_length * filters_ + 1);
  const ScratchLayout::Array<List> lists_ = layout_.add<List>(filters_);
};

class PooledInputGradient final : public PooledGradient {
 public:
  PooledInputGradient(const KernelSet& kernels, const ConvShape& shape, Index pooled, int threads)
      : PooledGradient(kernels, shape, pooled, threads) {
    shared_floats_ = filters_ * filter_;
  }

  void run(ThreadPool& pool, const Operands& o) const override {
    float* weights = shared_in(o.scratch);
    std::fill_n(weights, filters_ * filter_, 0.0F);
    kernels_.activate({}, {o.source, run_}, {weights, filter_ / runs_}, filters_ * runs_, run_);
    for_tasks(pool, o.scratch, shape_.batch, [&](Index image, std::byte* scratch) {
      const Index first = image * pooled_ * filters_;
      const Index lists = sort_by_pixel(o.gradient + first, o.maxima + first, scratch);
      float* total = total_.in(scratch);
      std::fill_n(total, image_, 0.0F);
      kernels_.gradients->multiply_sparse({weights, in_filter_.data(), total, in_image_.data(),
                                           std::ssize(in_image_), terms_.in(scratch),
                                           lists_.in(scratch), lists});
      kernels_.activate({}, {total + origin(), line_},
                        {o.out + image * down_.size * width(), width()}, down_.size, width());
    });
  }

 private:
  /// Makes a list for each output pixel that has terms, and gives their number.
  Index sort_by_pixel(const float* gradient, const std::int32_t* maxima, std::byte* scratch) const {
    const Index size = pooled_ * filters_;
    std::int32_t* places = places_.in(scratch);
    std::fill_n(places, corners_.size(), 0);
    for (Index i = 0; i < size; ++i) places[maxima[i]] += gradient[i] != 0;
    Index lists = 0;
    std::int32_t end = 0;
    for (std::size_t pixel = 0; pixel < corners_.size(); ++pixel) {
      const std::int32_t count = std::exchange(places[pixel], end);
      if (count > 0) lists_.in(scratch)[lists++] = {end += count, corners_[pixel]};
    }
    Term* terms = terms_.in(scratch);
    for (Index i = 0; i < size;) {
      for (Index f = 0; f < filters_; ++f, ++i) {
        // A zero is written to a spare place, since a branch on it would often be mispredicted.
        const std::int32_t counts = gradient[i] != 0;
        terms[size + (-counts & (places[maxima[i]] - size))] = {
            static_cast<std::int32_t>(f * filter_), gradient[i]};
        places[maxima[i]] += counts;
      }
    }
    return lists;
  }

  const ScratchLayout::Array<float> total_ = layout_.add<float>(image_);
  const ScratchLayout::Array<Term> terms_ = layout_.add<Term>(pooled_ * filters_ + 1);
  const ScratchLayout::Array<List> lists_ = layout_.add<List>(std::ssize(corners_));
  const ScratchLayout::Array<std::int32_t> places_ =
      layout_.add<std::int32_t>(std::ssize(corners_));
};

}  // namespace

SharedGradient make_pooled_gradient(const KernelSet& kernels, const ConvShape& shape, Index pooled,
                                    bool of_input, int threads) {
  if (of_input) return std::make_shared<PooledInputGradient>(kernels, shape, pooled, threads);
  return std::make_shared<PooledFilterGradient>(kernels, shape, pooled, threads);
}

}  // namespace skerry::cpu
