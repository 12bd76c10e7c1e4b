#include "backends/cpu/tensor/group_norm.h"
#include "backends/cpu/schedule/parallel_for.h"

#include <cmath>

namespace skerry::cpu {
namespace {

/// A band is read twice, and should stay in the cache meanwhile.
constexpr Index band_rows = 128;

}  // namespace

GroupNorm::GroupNorm(const KernelSet& kernels, Sizes sizes)
    : kernels_(&kernels),
      sizes_(sizes),
      row_pixels_(sizes.channels < kernels.lanes / 2
                      ? std::min(kernels.lanes / sizes.channels, sizes.pixels)
                      : 1),
      width_(row_pixels_ * sizes.channels),
      bands_(divide_up(sizes.pixels / row_pixels_, band_rows) + (sizes.pixels % row_pixels_ > 0)) {
  const Index row = sizes.batch * width_;
  means_ = layout_.add<float>(bands_ * row);
  squares_ = layout_.add<float>(bands_ * row);
  factors_ = layout_.add<float>(row);
  offsets_ = layout_.add<float>(row);
}

GroupNorm::Band GroupNorm::band_at(Index index) const {
  const Index size = sizes_.pixels * sizes_.channels;
  const Index first = std::min(index % bands_ * band_rows, size / width_);
  const Index rows = std::min(band_rows, size / width_ - first);
  const Index start = index / bands_ * size + first * width_;
  return rows > 0 ? Band{start, rows, width_} : Band{start, 1, size % width_};
}

void GroupNorm::combine(const Operands& o, Index image, Index group) const {
  const Span channels = share(sizes_.channels, sizes_.groups, group);
  const auto average = [&](const auto& term) {
    double total = 0;
    for (Index i = image * bands_; i < (image + 1) * bands_; ++i) {
      const Band band = band_at(i);
      for (Index pixel = 0; pixel < band.columns; pixel += sizes_.channels) {
        for (Index c = channels.begin; c < channels.end; ++c)
          total += term(static_cast<double>(band.rows), i * width_ + pixel + c);
      }
    }
    return total / static_cast<double>(sizes_.pixels * channels.size());
  };
  const float* means = means_.in(o.scratch);
  const double mean = average([&](double count, Index i) { return count * means[i]; });
  const double variance = average([&](double count, Index i) {
    return squares_.in(o.scratch)[i] + count * (means[i] - mean) * (means[i] - mean);
  });
  const double inverse_spread = 1 / std::sqrt(variance + o.epsilon);
  for (Index c = channels.begin; c < channels.end; ++c) {
    const auto factor = static_cast<float>(o.scale[c] * inverse_spread);
    for (Index i = image * width_ + c; i < (image + 1) * width_; i += sizes_.channels) {
      factors_.in(o.scratch)[i] = factor;
      offsets_.in(o.scratch)[i] = static_cast<float>(o.shift[c] - mean * factor);
    }
  }
}

void GroupNorm::run(ThreadPool& pool, const Operands& o) const {
  const Index band_size = band_at(0).rows * width_;
  parallel_for(pool, sizes_.batch * bands_, band_size, [&](Index i) {
    const auto [start, rows, columns] = band_at(i);
    kernels_->column_moments({o.x + start, width_}, means_.in(o.scratch) + i * width_,
                             squares_.in(o.scratch) + i * width_, rows, columns);
  });
  parallel_for(pool, sizes_.batch * sizes_.groups, 16 * bands_ * width_ / sizes_.groups,
               [&](Index i) { combine(o, i / sizes_.groups, i % sizes_.groups); });
  parallel_for(pool, sizes_.batch * bands_, band_size, [&](Index i) {
    const auto [start, rows, columns] = band_at(i);
    const Index row = i / bands_ * width_;
    kernels_->affine(o.activation, {o.x + start, width_}, factors_.in(o.scratch) + row,
                     offsets_.in(o.scratch) + row, {o.y + start, width_}, rows, columns);
  });
}

}  // namespace skerry::cpu
