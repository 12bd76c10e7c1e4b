// Kernels that normalize the rows, or the groups of channels, of a float32 tensor.

#include <cmath>

#include "backends/cpu/bind/binders.h"
#include "backends/cpu/lower/packed_layers.h"
#include "core/ops/lowered/layers.h"
#include "core/ops/nn/normalization.h"

namespace skerry::cpu {
namespace {

Kernel bind(const ops::Softmax& /*op*/, Binding& io) {
  io.describe("softmax");
  return row_kernel(io, 4,
                    [&kernels = io.kernels(), columns = io.shape(0).back()](
                        const Frame& f, Index begin, Index end) {
                      kernels.softmax({f.in<float>(0) + begin * columns, columns},
                                      {f.out<float>() + begin * columns, columns}, end - begin,
                                      columns, 1);
                    });
}

Kernel bind(const ops::LayerNormalization& op, Binding& io) {
  io.describe("normalize");
  return row_kernel(io, 2,
                    [&op, &kernels = io.kernels(), columns = io.shape(0).back()](
                        const Frame& f, Index begin, Index end) {
                      kernels.normalize({f.in<float>(0) + begin * columns, columns}, true,
                                        f.in<float>(1), f.in<float>(2), op.epsilon,
                                        {f.out<float>() + begin * columns, columns}, end - begin,
                                        columns);
                    });
}

/// Gives each group of neighbouring channels of each channels-last image a mean of 0 and a variance
/// of 1, then scales, shifts and activates its channels. The output may be the input.
class GroupNorm {
 public:
  /// The input is not empty.
  GroupNorm(const ActivatedGroupNorm& op, const Binding& io)
      : op_(op),
        kernels_(io.kernels()),
        batch_(io.shape(In::x)[0]),
        channels_(io.shape(In::x).back()),
        pixels_(io.size(In::x) / batch_ / channels_) {}

  Index scratch_bytes() const { return layout_.bytes(); }

  void run(const Frame& f) const {
    const Index band_size = band_at(0).rows * width_;
    parallel_for(f.pool, batch_ * bands_, band_size, [&](Index i) {
      const auto [start, rows, columns] = band_at(i);
      kernels_.column_moments({f.in<float>(In::x) + start, width_},
                              means_.in(f.scratch()) + i * width_,
                              squares_.in(f.scratch()) + i * width_, rows, columns);
    });
    parallel_for(f.pool, batch_ * op_.groups, 16 * bands_ * width_ / op_.groups,
                 [&](Index i) { combine(f, i / op_.groups, i % op_.groups); });
    parallel_for(f.pool, batch_ * bands_, band_size, [&](Index i) {
      const auto [start, rows, columns] = band_at(i);
      const Index row = i / bands_ * width_;
      kernels_.affine(op_.activation, {f.in<float>(In::x) + start, width_},
                      factors_.in(f.scratch()) + row, offsets_.in(f.scratch()) + row,
                      {f.out<float>() + start, width_}, rows, columns);
    });
  }

 private:
  using In = ops::GroupNorm::Input;

  /// A band is read twice, and should stay in the cache meanwhile.
  static constexpr Index band_rows = 128;

  /// Some rows of one image. With too few channels to fill a vector, a row holds several pixels,
  /// and those that are left over make one more band, of a single shorter row.
  struct Band {
    Index start;  // In floats
    Index rows;
    Index columns;
  };

  Band band_at(Index index) const {
    const Index size = pixels_ * channels_;
    const Index first = std::min(index % bands_ * band_rows, size / width_);
    const Index rows = std::min(band_rows, size / width_ - first);
    const Index start = index / bands_ * size + first * width_;
    return rows > 0 ? Band{start, rows, width_} : Band{start, 1, size % width_};
  }

  /// From the moments of the group's bands to the factor and offset of each of its channels.
  void combine(const Frame& f, Index image, Index group) const {
    const Span channels = share(channels_, op_.groups, group);
    const auto average = [&](const auto& term) {
      double total = 0;
      for (Index i = image * bands_; i < (image + 1) * bands_; ++i) {
        const Band band = band_at(i);
        for (Index pixel = 0; pixel < band.columns; pixel += channels_) {
          for (Index c = channels.begin; c < channels.end; ++c)
            total += term(static_cast<double>(band.rows), i * width_ + pixel + c);
        }
      }
      return total / static_cast<double>(pixels_ * channels.size());
    };
    const float* means = means_.in(f.scratch());
    const double mean = average([&](double count, Index i) { return count * means[i]; });
    const double variance = average([&](double count, Index i) {
      return squares_.in(f.scratch())[i] + count * (means[i] - mean) * (means[i] - mean);
    });
    const double inverse_spread = 1 / std::sqrt(variance + op_.epsilon);
    for (Index c = channels.begin; c < channels.end; ++c) {
      const auto factor = static_cast<float>(f.in<float>(In::scale)[c] * inverse_spread);
      for (Index i = image * width_ + c; i < (image + 1) * width_; i += channels_) {
        factors_.in(f.scratch())[i] = factor;
        offsets_.in(f.scratch())[i] = static_cast<float>(f.in<float>(In::shift)[c] - mean * factor);
      }
    }
  }

  const ActivatedGroupNorm& op_;
  const KernelSet& kernels_;
  Index batch_;
  Index channels_;
  Index pixels_;
  Index row_pixels_ =
      channels_ < kernels_.lanes / 2 ? std::min(kernels_.lanes / channels_, pixels_) : 1;
  Index width_ = row_pixels_ * channels_;  // Floats in a full row
  // Of one image.
  Index bands_ = divide_up(pixels_ / row_pixels_, band_rows) + (pixels_ % row_pixels_ > 0);
  ScratchLayout layout_;
  // The first two have a row for each band, and the others one for each image.
  ScratchLayout::Array<float> means_ = layout_.add<float>(bands_ * batch_ * width_);
  ScratchLayout::Array<float> squares_ = layout_.add<float>(bands_ * batch_ * width_);
  ScratchLayout::Array<float> factors_ = layout_.add<float>(batch_ * width_);
  ScratchLayout::Array<float> offsets_ = layout_.add<float>(batch_ * width_);
};

Kernel bind(const ActivatedGroupNorm& op, Binding& io) {
  if (io.out_size() == 0) return {};
  const GroupNorm norm(op, io);
  io.scratch(norm.scratch_bytes());
  io.describe("normalize");
  io.allow_overwrite(ops::GroupNorm::x);
  return [norm](const Frame& f) { norm.run(f); };
}

}  // namespace

Binders normalization_binders() {
  return {binder<ops::Softmax, bind>(), binder<ops::LayerNormalization, bind>(),
          binder<ActivatedGroupNorm, bind>()};
}

}  // namespace skerry::cpu
