#include "backends/cpu/tensor/group_norm.h"

#include <cmath>

namespace skerry::cpu {
namespace {

/// A band is read twice, and should stay in the cache meanwhile.
constexpr Index band_pixels = 128;

}  // namespace

GroupNorm::GroupNorm(const KernelSet& kernels, Sizes sizes)
    : kernels_(&kernels), sizes_(sizes), bands_(divide_up(sizes.pixels, band_pixels)) {
  const Index row = sizes.batch * sizes.channels;
  means_ = layout_.add<float>(bands_ * row);
  squares_ = layout_.add<float>(bands_ * row);
  factors_ = layout_.add<float>(row);
  offsets_ = layout_.add<float>(row);
}

Span GroupNorm::pixels_of(Index band) const {
  const Index start = band / bands_ * sizes_.pixels;
  const Index first = band % bands_ * band_pixels;
  return {start + first, start + std::min(first + band_pixels, sizes_.pixels)};
}

void GroupNorm::combine(const Operands& o, Index image, Index group) const {
  const Span channels = share(sizes_.channels, sizes_.groups, group);
  const auto average = [&](const auto& term) {
    double total = 0;
    for (Index band = image * bands_; band < (image + 1) * bands_; ++band) {
      const auto count = static_cast<double>(pixels_of(band).size());
      for (Index c = channels.begin; c < channels.end; ++c)
        total += term(count, band * sizes_.channels + c);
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
    factors_.in(o.scratch)[image * sizes_.channels + c] = factor;
    offsets_.in(o.scratch)[image * sizes_.channels + c] =
        static_cast<float>(o.shift[c] - mean * factor);
  }
}

void GroupNorm::run(ThreadPool& pool, const Operands& o) const {
  const Index channels = sizes_.channels;
  const auto for_each = [&](Index count, Index cost, FunctionRef<void(Index)> body) {
    pool.run_ranges(count, cost, [&](Index begin, Index end, int) {
      for (Index i = begin; i < end; ++i) body(i);
    });
  };
  const Index band_size = std::min(band_pixels, sizes_.pixels) * channels;
  for_each(sizes_.batch * bands_, band_size, [&](Index band) {
    const Span pixels = pixels_of(band);
    kernels_->column_moments({o.x + pixels.begin * channels, channels},
                             means_.in(o.scratch) + band * channels,
                             squares_.in(o.scratch) + band * channels, pixels.size(), channels);
  });
  for_each(sizes_.batch * sizes_.groups, 16 * bands_ * channels / sizes_.groups,
           [&](Index i) { combine(o, i / sizes_.groups, i % sizes_.groups); });
  for_each(sizes_.batch * bands_, band_size, [&](Index band) {
    const Span pixels = pixels_of(band);
    const Index row = band / bands_ * channels;
    kernels_->affine(o.activation, {o.x + pixels.begin * channels, channels},
                     factors_.in(o.scratch) + row, offsets_.in(o.scratch) + row,
                     {o.y + pixels.begin * channels, channels}, pixels.size(), channels);
  });
}

}  // namespace skerry::cpu
