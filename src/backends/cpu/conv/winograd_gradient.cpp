// The gradient of 3x3 weights at stride 1, with a quarter of the multiplications. Winograd's F(4,3)
// is linear in the weights, so their gradient is the same method backwards: each tile of the input
// is transformed as usual, and each tile of the output's gradient by the transpose of the output's
// transform. Each point is one GEMM that sums over tiles, and the transpose of the weights'
// transform turns the 36 sums into 9 taps.

#include "backends/cpu/conv/conv_gradients.h"

namespace skerry::cpu {
namespace {

constexpr Index gradient_side = 4;
constexpr Index gradient_points = 36;

/// The tiles in one product. The more, the less often the sums are turned into taps.
constexpr Index block_tiles = 128;

/// The most filters in one product, whose sums for all points then take about half of a 1 MB L2. No
/// panel of channels is wider.
constexpr Index most_filters = 64;

Index tiles_of(const ConvShape& shape) {
  return shape.batch * divide_up(shape.window[0].out, gradient_side) *
         divide_up(shape.window[1].out, gradient_side);
}

class WinogradGradient final : public ConvGradient {
 public:
  WinogradGradient(const KernelSet& kernels, const ConvShape& shape, int threads)
      : ConvGradient(kernels, shape, threads) {
    shared_floats_ = chunks_ > 1 ? chunks_ * size_ : 0;
  }

  void run(ThreadPool& pool, const Operands& o) const override {
    float* totals = chunks_ > 1 ? shared_in(o.scratch) : o.out;
    for_tasks(pool, o.scratch, chunks_ * shares_, [&](Index task, std::byte* scratch) {
      const Span vectors = share(divide_up(filters_, kernels_.lanes), shares_, task % shares_);
      const Span chunk = share(tiles_, chunks_, task / shares_);
      std::fill_n(zeros_.in(scratch), most_filters, 0.0F);
      for_parts(chunk, block_tiles, [&](Span tiles) {
        transform_inputs(o.source, tiles, scratch);
        for_parts(vectors, most_filters / kernels_.lanes, [&](Span part) {
          const Span filters = {part.begin * kernels_.lanes,
                                std::min(part.end * kernels_.lanes, filters_)};
          transform_gradients(o.gradient, tiles, filters, scratch);
          add_products(tiles.size(), filters, tiles.begin > chunk.begin,
                       totals + task / shares_ * size_, scratch);
        });
      });
    });
    if (chunks_ > 1) add_chunks(pool, totals, chunks_, size_, o.out);
  }

 private:
  /// Points at a square of pixels from a tile's first output on, or from its first input.
  template <int Side>
  std::array<const float*, Side * Side> pixels_of(const float* x, Index channels, Index tile,
                                                  std::byte* scratch) const {
    constexpr bool is_input = Side > gradient_side;
    const Index across = divide_up(across_.out, gradient_side);
    const Index down = divide_up(down_.out, gradient_side);
    const Index height = is_input ? down_.size : down_.out;
    const Index width = is_input ? across_.size : across_.out;
    const Index top = tile / across % down * gradient_side - (is_input ? down_.pad_begin : 0);
    const Index left = tile % across * gradient_side - (is_input ? across_.pad_begin : 0);
    const Index first_line = tile / across / down * height;
    std::array<const float*, Side * Side> pixels;
    for (Index i = 0, y = top; y < top + Side; ++y) {
      const Index end = y >= 0 && y < height ? width : 0;
      for (Index at = left; at < left + Side; ++at)
        pixels[i++] = at >= 0 && at < end ? x + ((first_line + y) * width + at) * channels
                                          : zeros_.in(scratch);
    }
    return pixels;
  }

  /// By panel of channels and then by point, each a packed panel with a row for each tile.
  void transform_inputs(const float* x, Span tiles, std::byte* scratch) const {
    for (Index panel = 0; panel < panels_.count(); ++panel) {
      const Index padded = panels_.padded(panel);
      const Index columns = panels_.columns(panel);
      float* points = inputs_.in(scratch) + panel * gradient_points * plane_;
      if (columns < padded) std::fill_n(points, gradient_points * plane_, 0.0F);
      for (Index i = 0; i < tiles.size(); ++i) {
        const auto pixels = pixels_of<gradient_side + 2>(x + panels_.first(panel), channels_,
                                                         tiles.begin + i, scratch);
        kernels_.layers->winograd4.input(pixels.data(), {points + i * padded, plane_}, columns);
      }
    }
  }

  /// By point, each with a row of tiles for each filter. A few tiles at a time are transposed,
  /// while they are in the cache.
  void transform_gradients(const float* gradient, Span tiles, Span filters,
                           std::byte* scratch) const {
    for (Index first = 0; first < tiles.size(); first += few_tiles) {
      const Index count = std::min(few_tiles, tiles.size() - first);
      for (Index i = 0; i < count; ++i) {
        const auto pixels = pixels_of<gradient_side>(gradient + filters.begin, filters_,
                                                     tiles.begin + first + i, scratch);
        kernels_.gradients->to_winograd_points(
            pixels.data(), {few_.in(scratch) + i * most_filters, few_plane_}, filters.size());
      }
      for (Index point = 0; point < gradient_points; ++point) {
        kernels_.transpose({few_.in(scratch) + point * few_plane_, most_filters},
                           {gradients_.in(scratch) + point * most_filters * pitch_ + first, pitch_},
                           count, filters.size());
      }
    }
  }

  void add_products(Index tiles, Span filters, bool adds, float* total, std::byte* scratch) const {
    point_at_rows(rows_.in(scratch), gradients_.in(scratch), pitch_, filters.size());
    const Run all = {0, tiles};
    for (Index panel = 0; panel < panels_.count(); ++panel) {
      const Index padded = panels_.padded(panel);
      for (Index point = 0; point < gradient_points; ++point) {
        const float* right = inputs_.in(scratch) + (panel * gradient_points + point) * plane_;
        const Index next = (point + 1) % gradient_points * most_filters * pitch_;
        kernels_.layers->multiply(
            {.rows = rows_.in(scratch),
             .row_count = filters.size(),
             .shift = point * most_filters * pitch_,
             .runs = &all,
             .run_count = 1,
             .panel = right,
             .columns = padded,
             .out = {sums_.in(scratch) + point * sums_plane_, padded},
             .lookahead = {lookahead(right + plane_, tiles * padded),
                           lookahead(gradients_.in(scratch) + next, filters.size() * pitch_)}});
      }
      for (Index i = 0; i < filters.size(); ++i) {
        float* taps = total + (filters.begin + i) * 9 * channels_ + panels_.first(panel);
        kernels_.gradients->to_winograd_taps({sums_.in(scratch) + i * padded, sums_plane_}, adds,
                                             {taps, channels_}, panels_.columns(panel));
      }
    }
  }

  static constexpr Index few_tiles = 16;

  const Index channels_ = shape_.in_channels;
  const Index filters_ = shape_.out_channels;
  const Index size_ = filters_ * 9 * channels_;
  const Index tiles_ = tiles_of(shape_);
  const Panels panels_{kernels_, channels_};
  const Index chunks_ = chunks_for(divide_up(tiles_, block_tiles), size_);
  // The tasks that one chunk's filters are divided into.
  const Index shares_ = chunks_ % threads_ == 0 || chunks_ > 3 * Index{threads_}
                            ? 1
                            : std::min<Index>(threads_, divide_up(filters_, kernels_.lanes));
  const Index most_tiles_ = std::min(tiles_, block_tiles);
  const Index plane_ = plane_size(most_tiles_ * panels_.widest());
  const Index pitch_ = plane_size(most_tiles_);
  const Index few_plane_ = plane_size(few_tiles * most_filters);
  const Index sums_plane_ = plane_size(most_filters * panels_.widest());
  template <class T>
  using Array = const ScratchLayout::Array<T>;
  Array<float> zeros_ = layout_.add<float>(most_filters);
  Array<const float*> rows_ = layout_.add<const float*>(most_filters);
  Array<float> few_ = layout_.add<float>(gradient_points * few_plane_);
  Array<float> sums_ = layout_.add<float>(gradient_points * sums_plane_);
  Array<float> gradients_ = layout_.add<float>(gradient_points * most_filters * pitch_);
  Array<float> inputs_ = layout_.add<float>(panels_.count() * gradient_points * plane_);
};

}  // namespace

SharedGradient make_winograd_gradient(const KernelSet& kernels, const ConvShape& shape,
                                      int threads) {
  const auto is_plain_3 = [](const WindowAxis& s) {
    return s.kernel == 3 && s.stride == 1 && s.dilation == 1;
  };
  if (shape.groups != 1 || !std::ranges::all_of(shape.window, is_plain_3)) return nullptr;
  // In multiply-adds for each weight: a transformed float costs about 16, and one of a tap 8.
  const auto tiles = static_cast<double>(tiles_of(shape));
  const double transforms = 16.0 / static_cast<double>(shape.in_channels) +
                            16.0 / static_cast<double>(shape.out_channels);
  const double cost = 4 * (tiles * (1 + transforms) + 8 * (1 + tiles / block_tiles));
  if (cost > static_cast<double>(shape.batch * volume(shape.window, &WindowAxis::out)))
    return nullptr;
  return std::make_shared<WinogradGradient>(
      kernels, shape, worthwhile_threads(kernels, static_cast<double>(shape.macs()), threads));
}

}  // namespace skerry::cpu
