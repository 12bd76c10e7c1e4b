// A 3x3 convolution at stride 1 with up to four times fewer multiplications, by Winograd's F(4,3)
// or F(2,3) (Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks", 2016). Each tile
// of the input is transformed, each of its points is one GEMM over the channels, and the products
// are transformed back. It takes a block of tiles at a time, so that the transformed data stays in
// L2.
//
// The trap is that the transforms mix all pixels of a tile, and cancel only as well as floats do. A
// NaN, an infinity or a no-data value would reach outputs whose window does not hold it, and an
// ordinary pixel would reach a window of zeros. So such a tile is summed directly. That depends on
// the tile's pixels alone, and so neither on threads nor on the batch.

#include <cmath>

#include "backends/cpu/conv/convolution.h"

namespace skerry::cpu {
namespace {

constexpr Index most_points = 36;

/// Floats of a line that are activated in one call: enough to hide its latency, and still in L1.
constexpr Index finished_together = 512;

/// A tile's energy is its sum of squares. If a window holds at least this share of that, the
/// rounding errors from the rest of the tile stay under about 1e-4 of its result.
constexpr float least_share = 0x1p-16F;

class WinogradConv final : public Convolution {
 public:
  WinogradConv(const KernelSet& kernels, Packing packing, const ConvShape& shape, int threads)
      : Convolution(kernels, shape, threads),
        method_(packing.method),
        is_paired_(packing.is_paired) {
    products_.reserve(layout_, tiling_.tallest());
  }

  std::string_view name() const override {
    if (is_paired_) return side_ == 4 ? "paired winograd 4x4" : "paired winograd 2x2";
    return side_ == 4 ? "winograd 4x4" : "winograd 2x2";
  }

  void run(ThreadPool& pool, const Operands& o) const override {
    for_tasks(pool, o.scratch, groups_ * tiling_.tasks(), [&](Index index, std::byte* scratch) {
      const Index task = index % tiling_.tasks();
      run_block(o, index / tiling_.tasks(), tiling_.rows_of(task), tiling_.panels_of(task),
                scratch);
    });
  }

  Bands bands() const override { return {down_, band_axis() == 0 ? side_ * down_.dilation : 0}; }

  void run_lines(ThreadPool& /*pool*/, const Operands& o, Span lines) const override {
    const auto tile_at = [&](Index line) {
      return (line / down_.out * tiles_down_ + line % down_.out / side_) * tiles_across_;
    };
    for (Index group = 0; group < groups_; ++group) {
      for_parts({tile_at(lines.begin), tile_at(lines.end)}, tiling_.tallest(),
                [&](Span tiles) { run_block(o, group, tiles, {0, panels_.count()}, o.scratch); });
    }
  }

 private:
  /// The first output pixel of a tile.
  struct Corner {
    Index image;
    Index y;
    Index x;
  };

  void run_block(const Operands& o, Index group, Span tiles, Span panels,
                 std::byte* scratch) const {
    const Index size = products_.layout().size;
    const float* weights = o.weights + group * size;
    transform_inputs(o.x + group * channels_, tiles, scratch);
    PointProducts::Inputs inputs = {pointers_.in(scratch), tiles.size(), in_plane_};
    const bool weights_are_near = !is_paired_ && stay_in_l2(groups_ * size) && tiles.begin > 0;
    if (weights_are_near) look_ahead(o, tiles, inputs.ahead);
    products_.stage(inputs, weights, scratch);
    for (Index panel = panels.begin; panel < panels.end; ++panel) {
      const Rows sums = products_.multiply(inputs, weights, panel, scratch,
                                           weights_are_near ? nullptr : o.weights + groups_ * size);
      transform_outputs(o, sums, tiles, group, panel, scratch);
    }
  }

  /// Reads through the input and the output in the order of memory, at the pace of the tiles and a
  /// row of them ahead.
  void look_ahead(const Operands& o, Span tiles, Lookahead (&ahead)[2]) const {
    const auto [image, y, x] = corner_of(tiles.begin);
    const Index pixels = tiles.size() * side_ * side_;
    const auto range = [&](Rows rows, Index line, Index width, Index lines, Index skipped) {
      const Index first = std::min(line * width + x * side_ + skipped, lines * width);
      return lookahead(rows.data + first * rows.stride,
                       std::min(pixels, lines * width - first) * rows.stride);
    };
    ahead[0] = range({o.x, groups_ * channels_}, image * down_.size + y + side_ + 1, across_.size,
                     shape_.batch * down_.size, pixels);
    const Rows written =
        o.epilogue.residual.data != nullptr ? o.epilogue.residual : Rows{o.y.data, o.y.stride};
    ahead[1] =
        range(written, image * down_.out + y + side_, across_.out, shape_.batch * down_.out, 0);
  }

  Tiling plan_tiling() const {
    const Index tiles = shape_.batch * tiles_down_ * tiles_across_;
    // Each block streams all the weights, which takes about as long as 16 tiles of arithmetic.
    const Index fit = l2_floats() * 3 / 4 / (points_ * (pitch_ + panels_.widest()));
    const Index tallest =
        round_up(std::max<Index>(fit, 24),
                 is_paired_ ? kernels_.pairs->tile_rows : kernels_.layers->tile_rows);
    const int sharers = groups_ % threads_ == 0 ? 1 : threads_;
    return {tiles, tallest, panels_.count(), sharers, tiles < 24 * sharers};
  }

  Corner corner_of(Index tile) const {
    const Index line = tile / tiles_across_;
    const auto start = [&](Index i, Index d) {
      return d == 1 ? i * side_ : i / d * d * side_ + i % d;
    };
    return {line / tiles_down_, start(line % tiles_down_, down_.dilation),
            start(tile % tiles_across_, across_.dilation)};
  }

  TilePixels outputs_of(Corner corner) const {
    const auto extent = [&](const WindowAxis& s, Index start) {
      return std::min(side_,
                      s.dilation == 1 ? s.out - start : divide_up(s.out - start, s.dilation));
    };
    return {extent(down_, corner.y), extent(across_, corner.x), down_.dilation * across_.out,
            across_.dilation};
  }

  /// Points at the `Side` by `Side` inputs of a tile.
  template <int Side>
  void find_pixels(const float* x, Corner corner, const float* zeros, const float** pixels) const {
    const Index stride = groups_ * channels_;
    const Index left = corner.x - across_.pad_begin;
    const Index step = across_.dilation;
    const auto is_inside = [](Index at, const WindowAxis& s) { return at >= 0 && at < s.size; };
    const bool is_whole = left >= 0 && left + (Side - 1) * step < across_.size;
    for (Index dy = 0; dy < Side; ++dy, pixels += Side) {
      const Index row = corner.y + dy * down_.dilation - down_.pad_begin;
      if (!is_inside(row, down_)) {
        std::fill_n(pixels, Side, zeros);
        continue;
      }
      const float* line = x + (corner.image * down_.size + row) * across_.size * stride;
#pragma GCC unroll 6
      for (Index dx = 0; dx < Side; ++dx) {
        const Index column = left + dx * step;
        pixels[dx] = is_whole || is_inside(column, across_) ? line + column * stride : zeros;
      }
    }
  }

  std::array<const float*, most_points> inputs_of(const float* x, Corner corner,
                                                  const float* zeros) const {
    std::array<const float*, most_points> pixels;
    side_ == 4 ? find_pixels<6>(x, corner, zeros, pixels.data())
               : find_pixels<4>(x, corner, zeros, pixels.data());
    return pixels;
  }

  /// Whether the transforms are accurate enough for every output of a tile with that energy.
  bool suits_transforms(const float* const* pixels, Corner corner, float energy) const {
    return std::isfinite(energy) &&
           transform_.windows_reach(pixels, outputs_of(corner), channels_, energy * least_share);
  }

  void transform_inputs(const float* x, Span tiles, std::byte* scratch) const {
    float* zeros = zeros_.in(scratch);
    std::fill_n(zeros, channels_, 0.0F);
    for (Index i = 0; i < tiles.size(); ++i) {
      const Corner corner = corner_of(tiles.begin + i);
      const auto pixels = inputs_of(x, corner, zeros);
      float* transformed = inputs_.in(scratch) + i * pitch_;
      pointers_.in(scratch)[i] = transformed;
      const float energy = transform_.input(pixels.data(), {transformed, in_plane_}, channels_);
      is_direct_.in(scratch)[i] = !suits_transforms(pixels.data(), corner, energy);
    }
  }

  /// A panel's weights by point, without any balancing.
  Rows plain_weights(const float* weights, Index panel, std::byte* scratch) const {
    const PointLayout& layout = products_.layout();
    if (!is_paired_) return {weights + layout.start(panel), layout.stride(panel)};
    const Index stride = channels_ * panels_.padded(panel);
    for (Index point = 0; point < points_; ++point) {
      unbalance_panel(panels_, channels_, weights + point * layout.stride(panel), panel,
                      unbalanced_.in(scratch) + point * stride);
    }
    return {unbalanced_.in(scratch), stride};
  }

  void transform_outputs(const Operands& o, Rows sums, Span tiles, Index group, Index panel,
                         std::byte* scratch) const {
    const Index column = group * filters_ + panels_.first(panel);
    const Index columns = panels_.columns(panel);
    const Index padded = panels_.padded(panel);
    Rows weights;
    Index waiting = 0;  // Pixels of each line, left of this tile, that are not activated yet
    for (Index i = 0; i < tiles.size(); ++i) {
      const auto [image, y, x] = corner_of(tiles.begin + i);
      const Index pixel = (image * down_.out + y) * across_.out + x;
      const OutputRows out = {o.y.data + pixel * o.y.stride + column, o.y.stride};
      const Epilogue epilogue = shifted(o.epilogue, pixel, column);
      TilePixels tile = outputs_of({image, y, x});
      if (is_direct_.in(scratch)[i]) [[unlikely]] {
        const auto pixels = inputs_of(o.x + group * channels_, {image, y, x}, zeros_.in(scratch));
        if (weights.data == nullptr)
          weights = plain_weights(o.weights + group * products_.layout().size, panel, scratch);
        transform_.direct(pixels.data(), channels_, weights, epilogue, out, tile, columns);
      } else {
        transform_.output({sums.data + i * padded, sums.stride}, epilogue, out, tile, columns);
      }
      const bool goes_on = i + 1 < tiles.size() && across_.dilation == 1 && x + side_ < across_.out;
      if (goes_on && (waiting + side_) * columns < finished_together) {
        waiting += side_;
        continue;
      }
      tile.width += waiting;
      transform_.finish(o.epilogue.activation, {out.data - waiting * out.stride, out.stride}, tile,
                        columns);
      waiting = 0;
    }
  }

  const Method method_;
  const bool is_paired_;
  const WinogradKernels& transform_ = winograd_kernels(kernels_, method_);
  const Index side_ = tile_side(method_);
  const Index points_ = tile_points(method_);
  const Index groups_ = shape_.groups;
  const Index channels_ = shape_.in_channels;  // These two are of one group
  const Index filters_ = shape_.out_channels;
  // Floats from one transformed tile to the next.
  const Index pitch_ = round_up(channels_, kernels_.lanes);
  const Index tiles_down_ = tiles_along(down_, side_);
  const Index tiles_across_ = tiles_along(across_, side_);
  PointProducts products_{kernels_, points_, std::array{Run{0, channels_}}, filters_, is_paired_};
  const Panels panels_ = products_.layout().panels;
  const Tiling tiling_ = plan_tiling();
  const Index in_plane_ = plane_size(tiling_.tallest() * pitch_);  // From one point to the next
  const ScratchLayout::Array<const float*> pointers_ = layout_.add<const float*>(tiling_.tallest());
  const ScratchLayout::Array<bool> is_direct_ = layout_.add<bool>(tiling_.tallest());
  const ScratchLayout::Array<float> zeros_ = layout_.add<float>(channels_);
  const ScratchLayout::Array<float> inputs_ = layout_.add<float>(points_ * in_plane_);
  const ScratchLayout::Array<float> unbalanced_ =
      layout_.add<float>(is_paired_ ? points_ * channels_ * panels_.widest() : 0);
};

}  // namespace

SharedConvolution make_winograd(const KernelSet& kernels, Packing packing, const ConvShape& shape,
                                int threads) {
  return std::make_shared<WinogradConv>(kernels, packing, shape, threads);
}

}  // namespace skerry::cpu
