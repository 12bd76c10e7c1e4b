// 3x3 convolution of bytes by Winograd's F(2, 3) or F(4, 3) (Lavin and Gray, 2016), in which 16
// products of int16 stand for 36 of bytes, or 36 for 144. The usual transforms of the weights have
// fractions, so they are scaled until all numbers are whole, and the result is exact. The sums are
// then 4 or 576 times as large. They may wrap around, as long as the true sum times 4 or 64 fits
// int32, which packing proves from the weights.

#include "backends/cpu/quantized/integer_conv.h"

namespace skerry::cpu {
namespace {

constexpr Index most_points = 36;

class IntegerWinograd final : public IntegerConvolution {
 public:
  IntegerWinograd(const KernelSet& kernels, IntegerMethod method, const ConvShape& shape,
                  int threads)
      : IntegerConvolution(kernels, shape, threads),
        side_(method == IntegerMethod::winograd4 ? 4 : 2) {}

  std::string_view name() const override {
    return side_ == 4 ? "int16 winograd 4x4" : "int16 winograd 2x2";
  }

  void run(ThreadPool& pool, const Operands& o) const override {
    for_tasks(pool, o.scratch, tiling_.tasks(), [&](Index task, std::byte* scratch) {
      const Span rows = tiling_.rows_of(task);
      const auto [first, end] = tiling_.panels_of(task);
      transform(o, rows, scratch);
      for (Index panel = first; panel < end; ++panel) run_panel(o, rows, panel, scratch);
      finish(o, {first_line(rows.begin) * across_.out, first_line(rows.end) * across_.out},
             {panels_.first(first), panels_.first(end - 1) + panels_.columns(end - 1)});
    });
  }

 private:
  /// Each block reads all the weights, so large ones want a block as large as L2 allows.
  Tiling plan_tiling() const {
    const Index l2 = l2_floats();
    const Index weights = points_ * sum_.depth() * panels_.padded_total();
    const Index tiles = std::max<Index>(l2 / (weights > l2 / 2 ? 1 : 8) / (points_ * pitch_), 20);
    const Index rows = shape_.batch * tiles_down_;
    return {rows, std::max<Index>(tiles / tiles_across_, 1), panels_.count(), threads_,
            panels_.padded_total() > rows * tiles_across_};
  }

  /// The first output line of a row of tiles. Both are counted through the whole batch.
  Index first_line(Index row) const {
    return row / tiles_down_ * down_.out + row % tiles_down_ * side_;
  }

  void transform(const Operands& o, Span rows, std::byte* scratch) const {
    std::fill_n(padding_.in(scratch), channels_, o.zero);
    point_at_rows(rows_.in(scratch), transformed_.in(scratch), pitch_, rows.size() * tiles_across_);
    float* out = transformed_.in(scratch);
    for (Index row = rows.begin; row < rows.end; ++row) {
      const Byte* image = o.x + row / tiles_down_ * down_.size * across_.size * channels_;
      const Index top = row % tiles_down_ * side_ - down_.pad_begin;
      for (Index tile = 0; tile < tiles_across_; ++tile, out += pitch_) {
        std::array<const Byte*, most_points> pixels;
        const Byte** pixel = pixels.data();
        const Index left = side_ * tile - across_.pad_begin;
        for (Index y = top; y < top + side_ + 2; ++y) {
          const Index end = y >= 0 && y < down_.size ? across_.size : 0;
          for (Index x = left; x < left + side_ + 2; ++x)
            *pixel++ = x >= 0 && x < end ? image + (y * across_.size + x) * channels_
                                         : padding_.in(scratch);
        }
        transform_.from_bytes(pixels.data(), o.zero,
                              {reinterpret_cast<Byte*>(out), plane_ * Index{sizeof(float)}},
                              channels_);
      }
    }
  }

  void run_panel(const Operands& o, Span rows, Index panel, std::byte* scratch) const {
    const Index padded = panels_.padded(panel);
    const Index depth = sum_.depth();
    for (Index i = 0; i < points_; ++i) {
      float* out = products_.in(scratch) + i * product_plane_;
      const Product product = {
          .rows = rows_.in(scratch),
          .row_count = rows.size() * tiles_across_,
          .shift = i * plane_,
          .panel = o.weights + (points_ * panels_.first(panel) + i * padded) * depth,
          .columns = panels_.columns(panel),
          .out = {out, padded}};
      sum_.multiply(kernels_, product, out, o.weights + points_ * panels_.padded_total() * depth);
    }
    const OutputRows sums = {sums_.in(scratch), side_ * tiles_across_ * padded};
    const Span columns = {panels_.first(panel), panels_.first(panel) + panels_.columns(panel)};
    for (Index row = rows.begin; row < rows.end; ++row) {
      transform_.to_sums(
          {products_.in(scratch) + (row - rows.begin) * tiles_across_ * padded, product_plane_},
          sums, tiles_across_, padded);
      const Index top = first_line(row);
      for (Index line = top; line < first_line(row + 1); ++line) {
        write(o, rescaling(o, columns.begin), {{sums.data + (line - top) * sums.stride, padded}},
              {line * across_.out, (line + 1) * across_.out}, columns);
      }
    }
  }

  const Index side_;
  const Index points_ = (side_ + 2) * (side_ + 2);
  const IntegerWinogradKernels& transform_ =
      side_ == 4 ? kernels_.integers->winograd4 : kernels_.integers->winograd2;
  const Index channels_ = shape_.in_channels;
  // Words from one tile's point to the next's.
  const Index pitch_ = round_up(channels_ / 2, kernels_.lanes);
  const Index tiles_down_ = divide_up(down_.out, side_);
  const Index tiles_across_ = divide_up(across_.out, side_);
  const Panels panels_{kernels_, shape_.out_channels};
  const BlockedSum sum_{std::array{Run{0, channels_ / 2}}, kernels_.integers->multiply_pairs};
  const Tiling tiling_ = plan_tiling();
  const Index most_tiles_ = tiling_.tallest() * tiles_across_;
  // Words from one point of all tiles to the next. They are an odd number of cache lines, so that a
  // tile's points fall into different sets.
  const Index plane_ = round_up(most_tiles_ * pitch_, 32) + 16;
  const Index product_plane_ = round_up(most_tiles_ * panels_.widest(), 32) + 16;
  const ScratchLayout::Array<float> transformed_ = layout_.add<float>(points_ * plane_);
  const ScratchLayout::Array<float> products_ = layout_.add<float>(points_ * product_plane_);
  const ScratchLayout::Array<float> sums_ =
      layout_.add<float>(side_ * side_ * tiles_across_ * panels_.widest());
  const ScratchLayout::Array<const float*> rows_ = layout_.add<const float*>(most_tiles_);
  const ScratchLayout::Array<Byte> padding_ = layout_.add<Byte>(channels_);
};

}  // namespace

SharedIntegerConv make_integer_winograd(const KernelSet& kernels, IntegerMethod method,
                                        const ConvShape& shape, int threads) {
  return std::make_shared<IntegerWinograd>(kernels, method, shape, threads);
}

}  // namespace skerry::cpu
