// With too few filters to fill a vector, several neighbouring pixels are computed as extra filters
// over one wider window. The trap is that zero times a NaN or an infinity is NaN, so the zeros that
// pad each copy would spread one to the other pixels. A block with a NaN in its result is therefore
// summed again, each copy over its own taps.

#include <cmath>

#include "backends/cpu/conv/indirect_gemm.h"

namespace skerry::cpu {
namespace {

constexpr Index rows_at_once = 16;  // That are summed again together
constexpr Index most_lanes = 16;    // The floats in the widest vector

class SeveralPixelsConv final : public Convolution {
 public:
  SeveralPixelsConv(const KernelSet& kernels, const ConvShape& shape, Index zero_taps, int threads,
                    Staging staging)
      : kernels_(kernels),
        product_(kernels, shape, staging, threads),
        taps_(product_.runs()),
        line_taps_(shape.window.back().kernel),
        own_taps_(line_taps_ - zero_taps),
        step_(shape.window.back().stride - zero_taps),
        copies_(shape.window.back().stride / step_),
        channels_(shape.in_channels),
        columns_(shape.out_channels) {}

  std::string_view name() const override { return "direct"; }
  Index scratch_bytes() const override { return product_.scratch_bytes(); }

  void run(ThreadPool& pool, const Operands& o) const override {
    product_.run_floats(pool, o, [&](const IndirectGemm::Task& task) { compute(o, task); });
  }

 private:
  void compute(const Operands& o, const IndirectGemm::Task& task) const {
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
      for (Index tap = copy * step_; tap < std::ssize(taps_); tap += line_taps_) {
        line.runs = taps_.data() + tap;
        line.panel = weights + tap * channels_ * lanes;
        if (tap + line_taps_ >= std::ssize(taps_)) line.epilogue = epilogue;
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

  const KernelSet& kernels_;
  const IndirectGemm product_;
  const std::vector<Run> taps_;
  const Index line_taps_;
  const Index own_taps_;  // Of one copy, in each line
  const Index step_;      // Taps from one copy to the next
  const Index copies_;
  const Index channels_;
  const Index columns_;
};

}  // namespace

std::shared_ptr<const Convolution> make_several_pixels(const KernelSet& kernels,
                                                       const ConvShape& shape, Index zero_taps,
                                                       int threads, bool with_prologue) {
  return std::make_shared<SeveralPixelsConv>(
      kernels, shape, zero_taps,
      worthwhile_threads(kernels, static_cast<double>(shape.macs()), threads),
      with_prologue ? Staging::prologue : Staging::padding);
}

}  // namespace skerry::cpu
