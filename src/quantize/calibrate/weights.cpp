#include "quantize/calibrate/weights.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/base/convert.h"
#include "core/base/mapped.h"
#include "quantize/model/range.h"

namespace skerry::quantization {
namespace {

float largest_step(int bits) { return static_cast<float>((1 << (bits - 1)) - 1); }

Floats scales_of(const Tensor& rows, int bits, const Constraints& constraints,
                 std::span<const double> least_scales = {}) {
  const Index depth = rows.shape()[1];
  std::vector<double> wanted(rows.shape()[0]);
  for (Index c = 0; c < std::ssize(wanted); ++c) {
    const Range range = range_of(rows.values<float>().subspan(c * depth, depth)).with_zero();
    wanted[c] = static_cast<double>(std::max(-range.min, range.max)) / largest_step(bits);
    if (!least_scales.empty()) wanted[c] = std::max(wanted[c], least_scales[c]);
  }
  const double widest = std::ranges::max(wanted);
  return mapped(wanted, [&](double scale) {
    const double needed = constraints.per_channel_weights ? scale : widest;
    return allowed_scale(needed > 0 ? needed : 1 / largest_step(bits), constraints);
  });
}

QuantizedWeights packed(const LayerConstants& layer, const Tensor& rows, int bits, Floats scales) {
  return {bits, converted(layer.from_rows(rows), bits <= 8 ? DType::i8 : DType::i16),
          std::move(scales)};
}

void add_multiple(float* __restrict y, const float* __restrict x, float factor, Index count) {
  for (Index i = 0; i < count; ++i) y[i] += factor * x[i];
}

/// Rounds rows of weights for one block of the Hessian H. It sorts the columns by falling power,
/// and factors H as U D Uᵀ with U unit upper triangular. The output error of a row with rounding
/// errors e is then the sum over k of D[k] (e[k] + Σ e[j] U[j][k])², with j < k. So each weight in
/// turn can cancel what those before it left.
class Gptq {
 public:
  Gptq(const float* sums, Index size, Index rows) : size_(size), order_(size), upper_(size * size) {
    const auto power = [&](Index i) { return sums[i * size + i]; };
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::sort(order_, {}, [&](Index i) { return std::pair(-power(i), i); });
    double mean = 0;
    for (Index i = 0; i < size; ++i) mean += power(i) / static_cast<double>(size);
    if (!std::isnormal(mean)) return;

    // Damping: correlations from few patches are partly chance, so the diagonal is raised more.
    const double doubt = 0.1 * static_cast<double>(size) / static_cast<double>(rows);
    Floats h(size * size);
    for (Index i = 0; i < size; ++i) {
      for (Index j = 0; j <= i; ++j) {
        const auto [column, row] = std::minmax(order_[i], order_[j]);
        h[i * size + j] = static_cast<float>(sums[row * size + column] / mean);
      }
      h[i * size + i] += static_cast<float>(doubt * h[i * size + i] + 0.003 + 0.1 * doubt);
    }
    for (Index k = size - 1; k > 0; --k) {
      const float* row = &h[k * size];
      for (Index j = 0; j < k; ++j) {
        upper_[j * size + k] = row[j] / row[k];
        add_multiple(&h[j * size], row, -upper_[j * size + k], j + 1);
      }
    }
  }

  /// Replaces `weights` by integers.
  void round(float* weights, float scale, float limit) {
    owed_.assign(size_, 0);
    for (Index k = 0; k < size_; ++k) {
      const float exact = weights[order_[k]] / scale;
      const float rounded = nearest(std::clamp(exact + owed_[k], -limit, limit));
      weights[order_[k]] = rounded;
      add_multiple(owed_.data() + k + 1, upper_.data() + k * size_ + k + 1, exact - rounded,
                   size_ - k - 1);
    }
  }

 private:
  Index size_;
  Ints order_;
  Floats upper_;
  Floats owed_;
};

}  // namespace

QuantizedWeights round_to_nearest(const LayerConstants& layer, int bits,
                                  const Constraints& constraints,
                                  std::span<const double> least_scales) {
  Tensor rows = layer.rows();
  Floats scales = scales_of(rows, bits, constraints, least_scales);
  const Index depth = layer.depth();
  float* row = rows.values<float>().data();
  for (const float scale : scales) {
    for (Index i = 0; i < depth; ++i) row[i] = nearest(row[i] / scale);
    row += depth;
  }
  return packed(layer, rows, bits, std::move(scales));
}

QuantizedWeights round_by_gptq(const LayerConstants& layer, int bits,
                               const Constraints& constraints, Hessian hessian, ThreadPool& pool) {
  Tensor rows = layer.rows();
  Floats scales = scales_of(rows, bits, constraints);
  const Index size = hessian.block;
  const Index blocks = layer.depth() / size;
  const Index per_group = layer.channels() / layer.groups;
  float* weights = rows.values<float>().data();
  pool.run(layer.groups * blocks, [&](Index task, int) {
    Gptq gptq(&hessian.sums[task * size * size], size, hessian.rows);
    const Index first = task / blocks * per_group;
    for (Index c = first; c < first + per_group; ++c)
      gptq.round(weights + (c * blocks + task % blocks) * size, scales[c], largest_step(bits));
  });
  return packed(layer, rows, bits, std::move(scales));
}

Tensor dequantize(const LayerConstants& layer, const QuantizedWeights& weights) {
  Tensor floats = converted(weights.integers, DType::f32);
  const Index run = element_count(floats.shape(), layer.axis + 1, floats.rank());
  const auto values = floats.values<float>();
  for (auto w = values.begin(); w != values.end();) {
    for (const float scale : weights.scales) {
      for (Index i = 0; i < run; ++i) *w++ *= scale;
    }
  }
  return floats;
}

}  // namespace skerry::quantization
