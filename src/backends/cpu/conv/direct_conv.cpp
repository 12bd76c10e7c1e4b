// The direct method for floats: an `IndirectGemm`, and a variant of it for layers with few filters.

#include <cmath>

#include "backends/cpu/conv/indirect_gemm.h"

namespace skerry::cpu {
namespace {

class DirectConv : public Convolution {
 public:
  DirectConv(const KernelSet& kernels, const ConvShape& shape, int threads, Staging staging,
             Packing packing = Method::direct)
      : Convolution(kernels, shape, threads),
        staging_(staging),
        is_paired_(packing.is_paired),
        product_(kernels, shape, staging, threads, {}, packing.is_paired, packing.storage) {}

  std::string_view name() const override {
    if (staging_ == Staging::bf16) return "bf16";
    if (is_paired_) return product_.is_pointwise() ? "paired gemm" : "paired direct";
    return product_.is_pointwise() ? "gemm" : "direct";
  }
  Index scratch_bytes() const override { return product_.scratch_bytes(); }

  void run(ThreadPool& pool, const Operands& o) const override {
    product_.run(pool, of_product(o), [&](const IndirectGemm::Task& task) { compute(o, task); });
  }

  Bands bands() const override { return {shape_.window[band_axis()], band_axis() == 0 ? 1 : 24}; }

  void run_lines(ThreadPool& /*pool*/, const Operands& o, Span lines) const override {
    const Index width = band_axis() == 0 ? across_.out : 1;
    product_.run(of_product(o), {lines.begin * width, lines.end * width},
                 [&](const IndirectGemm::Task& task) { compute(o, task); });
  }

 protected:
  static IndirectGemm::Operands of_product(const Operands& o) {
    const OutputBytes y = {reinterpret_cast<Byte*>(o.y.data), o.y.stride * Index{sizeof(float)}};
    return {{o.x, o.prologue}, o.weights, y, o.scratch};
  }

  virtual void compute(const Operands& o, const IndirectGemm::Task& task) const {
    const Index row = task.pixels.begin;
    for (Index i = task.panels.begin; i < task.panels.end; ++i) {
      const Index column = task.columns(i).begin;
      task.multiply(i, {o.y.data + row * o.y.stride + column, o.y.stride},
                    shifted(o.epilogue, row, column));
    }
  }

  const Staging staging_;
  const bool is_paired_;
  const IndirectGemm product_;
};

/// With too few filters to fill a vector, several neighbouring pixels are computed as extra filters
/// over one wider window. The trap is that zero times a NaN or an infinity is NaN, so the zeros
/// that pad each copy would spread one to the other pixels. A block with a NaN in its result is
/// therefore summed again, each copy over its own taps.
class SeveralPixelsConv final : public DirectConv {
 public:
  SeveralPixelsConv(const KernelSet& kernels, const ConvShape& shape, int threads, Staging staging,
                    Index zero_taps)
      : DirectConv(kernels, shape, threads, staging),

        own_taps_(across_.kernel - zero_taps),
        step_(across_.stride - zero_taps) {}

 private:
  static constexpr Index rows_at_once = 16;  // That are summed again together
  static constexpr Index most_lanes = 16;    // The floats in the widest vector

  void compute(const Operands& o, const IndirectGemm::Task& task) const override {
    const Index count = task.pixels.size();
    const OutputRows out = {o.y.data + task.pixels.begin * o.y.stride, o.y.stride};
    std::array<float, most_lanes> total{};
    Epilogue epilogue = shifted(o.epilogue, task.pixels.begin, 0);
    epilogue.total = total.data();
    task.multiply(0, out, epilogue);
    if (!holds_nan({total.data()}, 1)) return;
    for (Index first = 0; first < count; first += rows_at_once) {
      const OutputRows part = {out.data + first * out.stride, out.stride};
      const Index rows = std::min(rows_at_once, count - first);
      if (!holds_nan(part, rows)) continue;
      sum_again(o.weights, shifted(o.epilogue, task.pixels.begin + first, 0), task.rows() + first,
                part, rows);
    }
  }

  bool holds_nan(OutputRows out, Index rows) const {
    for (Index row = 0; row < rows; ++row) {
      const std::span values(out.data + row * out.stride, columns_);
      if (std::ranges::any_of(values, [](float x) { return std::isnan(x); })) return true;
    }
    return false;
  }

  /// Replaces each NaN. The terms come in the same order, so a pixel whose own window is finite
  /// gets the bits that it would have had anyway.
  void sum_again(const float* weights, const Epilogue& epilogue, const float* const* windows,
                 OutputRows out, Index rows) const {
    const Index lanes = kernels_.lanes;
    const Index filters = columns_ / copies_;
    std::array<float, rows_at_once * most_lanes> sums{};
    for (Index copy = 0; copy < copies_; ++copy) {
      Product line = {.rows = windows,
                      .row_count = rows,
                      .run_count = own_taps_,
                      .columns = columns_,
                      .out = {sums.data(), lanes},
                      .epilogue = {epilogue.bias}};
      for (Index tap = copy * step_; tap < std::ssize(taps_); tap += across_.kernel) {
        line.runs = taps_.data() + tap;
        line.panel = weights + tap * channels_ * lanes;
        if (tap + across_.kernel >= std::ssize(taps_)) line.epilogue = epilogue;
        kernels_.layers->multiply(line);
        line.partial = {sums.data(), lanes};
      }
      for (Index row = 0; row < rows; ++row) {
        for (Index column = copy * filters; column < (copy + 1) * filters; ++column) {
          float& result = out.data[row * out.stride + column];
          if (std::isnan(result)) result = sums[row * lanes + column];
        }
      }
    }
  }

  const std::vector<Run> taps_ = product_.runs();
  const Index own_taps_;  // Of one copy, in each line
  const Index step_;      // Taps from one copy to the next
  const Index copies_ = across_.stride / step_;
  const Index channels_ = shape_.in_channels;
  const Index columns_ = shape_.out_channels;
};

}  // namespace

SharedConvolution make_direct(const KernelSet& kernels, Packing packing, const ConvShape& shape,
                              int threads, bool with_prologue, Index zero_taps) {
  const Staging staging = packing.method == Method::bf16 ? Staging::bf16
                          : with_prologue                ? Staging::prologue
                                                         : Staging::padding;
  if (zero_taps > 0)
    return std::make_shared<SeveralPixelsConv>(kernels, shape, threads, staging, zero_taps);
  return std::make_shared<DirectConv>(kernels, shape, threads, staging, packing);
}

}  // namespace skerry::cpu
