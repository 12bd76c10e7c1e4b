// Winograd's convolution along one axis, for the windows that the square transforms do not take:
// signals of one axis, 5, 7 or more taps, and a stride of 2. A tile of 8 pixels gives up to 7
// outputs from 8 products. The taps of the other axis, if there is one, only deepen each product.
//
// - At stride 2, the even and the odd pixels are two signals, and act as twice the channels under
//   half the taps.
// - A long window is a sum of short ones, each a tile further on. So each tile is transformed once,
//   and the products sum over neighbouring tiles.
// - With a dilation of d, a tile takes every d-th pixel, and d tiles interlace.
//
// The trap is that of the square transforms: a pixel's rounding error reaches all outputs of its
// tile, and drowns those whose own window is far smaller, or is all zeros. A tile with such a
// window, or with a NaN or an infinity, is summed directly, with the copy of the weights that also
// serves signals too short for this method.

#include <bit>
#include <cmath>

#include "backends/cpu/conv/convolution.h"

namespace skerry::cpu {
namespace {

/// A window with a value of at least this share of its tile's largest has errors of under about
/// 1e-4 of its result.
constexpr float least_size_share = 0x1p-7F;

/// The transforms make values some hundred times as large.
constexpr float largest_safe_size = 0x1p100F;

/// The largest size of `count` floats and `most`. NaN is larger than any.
float largest_of(const float* x, Index count, float most) {
  auto bits = std::bit_cast<std::uint32_t>(most);
  for (Index i = 0; i < count; ++i)
    bits = std::max(bits, std::bit_cast<std::uint32_t>(x[i]) & 0x7fffffffU);
  return std::bit_cast<float>(bits);
}

class LineWinograd final : public Convolution {
 public:
  LineWinograd(const KernelSet& kernels, Packing packing, const ConvShape& shape, int threads)
      : Convolution(kernels, shape, threads), packing_(packing) {
    products_.reserve(layout_, most_lines_ * most_tiles_);
  }

  std::string_view name() const override {
    return packing_.is_paired ? "paired line winograd" : "line winograd";
  }

  void run(ThreadPool& pool, const Operands& o) const override {
    for_tasks(pool, o.scratch, tiling_.tasks(), [&](Index task, std::byte* scratch) {
      const Index index = tiling_.rows_of(task).begin;
      const Block block =
          block_of(o, index / (line_blocks_ * tile_blocks_),
                   share(other_.out, line_blocks_, index / tile_blocks_ % line_blocks_),
                   share(tiles_, tile_blocks_, index % tile_blocks_));
      run_block(pool, o, block, tiling_.panels_of(task), scratch);
    });
  }

  Bands bands() const override {
    if (band_axis() != scheme_.axis) return {other_, 1};
    WindowAxis read = along_;
    read.kernel = steps_ - (scheme_.side - 1) * along_.stride;
    return {read, scheme_.side * along_.dilation};
  }

  void run_lines(ThreadPool& pool, const Operands& o, Span band) const override {
    const bool cuts_tiles = band_axis() == scheme_.axis;
    const auto tile_at = [&](Index output) {
      return output < along_.out ? output / scheme_.side : tiles_;
    };
    for_images(band, shape_.window[band_axis()].out, [&](Index image, Span part) {
      const Span all_tiles =
          cuts_tiles ? Span{tile_at(part.begin), tile_at(part.end)} : Span{0, tiles_};
      for_parts(cuts_tiles ? Span{0, other_.out} : part, most_lines_, [&](Span lines) {
        for_parts(all_tiles, most_tiles_, [&](Span tiles) {
          run_block(pool, o, block_of(o, image, lines, tiles), {0, panels_.count()}, o.scratch);
        });
      });
    });
  }

 private:
  /// Some tiles of some output lines of one image. A line runs along the transformed axis.
  struct Block {
    Index image;
    const float* x;
    Span lines;
    Span tiles;
  };

  /// Where a tile's outputs lie on its line.
  struct Place {
    Index first;
    Index count;
  };

  /// The outputs of one tile.
  struct Target {
    OutputRows out;
    Epilogue epilogue;
    Index count;
  };

  Block block_of(const Operands& o, Index image, Span lines, Span tiles) const {
    return {image, o.x + image * down_.size * across_.size * channels_, lines, tiles};
  }

  void run_block(ThreadPool& pool, const Operands& o, const Block& block, Span panels,
                 std::byte* scratch) const {
    const float* weights = o.weights + direct_size_;
    for (Index tile = block.tiles.begin; tile < block.tiles.end + more_tiles_; ++tile)
      places_.in(scratch)[tile - block.tiles.begin] = {first_output(tile), outputs_of(tile)};
    const bool is_safe = transform_inputs(block, scratch) && !has_empty_windows_;
    bool* is_direct = is_direct_.in(scratch);
    for_rows(block, [&](Index row, Index line, Index tile) {
      rows_.in(scratch)[row] =
          transformed(block, tile, (line - block.lines.begin) * line_step_, scratch);
      is_direct[row] = !is_safe && !suits_transforms(block, line, tile, scratch);
      if (is_direct[row] && panels.begin == 0) sum_directly(pool, o, block, line, tile, scratch);
    });

    PointProducts::Inputs inputs = {rows_.in(scratch), block.lines.size() * block.tiles.size(),
                                    plane_};
    const bool weights_are_near = weights_stay_ && block.lines.begin + block.tiles.begin > 0;
    if (weights_are_near) look_ahead(o, block, inputs.ahead, scratch);
    products_.stage(inputs, weights, scratch);

    // A costly activation is faster on a whole line, if the outputs lie side by side.
    Operands bare = o;
    const bool activates_lines = is_safe && scheme_.axis == 1 && along_.dilation == 1 &&
                                 o.epilogue.activation.kind > Activation::Kind::clamp;
    if (activates_lines) bare.epilogue.activation = {};

    for (Index panel = panels.begin; panel < panels.end; ++panel) {
      const Rows sums =
          products_.multiply(inputs, weights, panel, scratch,
                             weights_are_near ? nullptr : weights + products_.layout().size);
      const Index column = panels_.first(panel);
      const Index columns = panels_.columns(panel);
      const Index padded = panels_.padded(panel);
      for_rows(block, [&](Index row, Index line, Index tile) {
        if (is_direct[row]) return;
        const Target y = target_of(bare, block, line, tile, column, scratch);
        kernels_.layers->line_from_points({sums.data + row * padded, sums.stride}, scheme_.side,
                                          y.epilogue, y.out, y.count, columns);
        if (!activates_lines || tile + 1 < block.tiles.end) return;
        const Index before = (block.tiles.size() - 1) * scheme_.side;
        const OutputRows all = {y.out.data - before * y.out.stride, y.out.stride};
        kernels_.activate(o.epilogue.activation, {all.data, all.stride}, all, before + y.count,
                          columns);
      });
    }
  }

  /// The input that follows a block's, and the block's own residual or else its output.
  void look_ahead(const Operands& o, const Block& block, Lookahead (&ahead)[2],
                  std::byte* scratch) const {
    const Index outputs = block.lines.size() * block.tiles.size() * scheme_.side;
    const Index last_line =
        std::min(input_line(block.lines.end - 1, other_.kernel - 1), other_.size - 1);
    const Index last_start = places_.in(scratch)[block.tiles.size() - 1].first;
    if (const float* next = pixel_at(block, last_line, last_start, steps_ / 2))
      ahead[0] = lookahead(next, (outputs * other_.stride + steps_ * along_.dilation / 2) * width_);
    const Target y = target_of(o, block, block.lines.begin, block.tiles.begin, 0, scratch);
    ahead[1] = y.epilogue.residual.data != nullptr
                   ? lookahead(y.epilogue.residual.data, outputs * o.epilogue.residual.stride)
                   : lookahead(y.out.data, outputs * o.y.stride);
  }

  /// Calls `visit(row, line, tile)` for each row of a block's products.
  template <class Visit>
  static void for_rows(const Block& block, const Visit& visit) {
    for (Index row = 0, line = block.lines.begin; line < block.lines.end; ++line) {
      for (Index tile = block.tiles.begin; tile < block.tiles.end; ++tile) visit(row++, line, tile);
    }
  }

  Index first_output(Index tile) const {
    const Index d = along_.dilation;
    return d == 1 ? tile * scheme_.side : tile / d * d * scheme_.side + tile % d;
  }

  Index outputs_of(Index tile) const {
    const Index rest = along_.out - first_output(tile);
    return rest >= scheme_.side * along_.dilation ? scheme_.side : divide_up(rest, along_.dilation);
  }

  /// The input that is `step` taps along from `start`, on that line. Null in the padding.
  const float* pixel_at(const Block& block, Index line, Index start, Index step) const {
    const Index at = start * along_.stride + step * along_.dilation - along_.pad_begin;
    if (line < 0 || line >= other_.size || at < 0 || at >= along_.size) return nullptr;
    return block.x +
           (scheme_.axis == 1 ? line * across_.size + at : at * across_.size + line) * channels_;
  }

  Index input_line(Index out_line, Index tap) const {
    return out_line * other_.stride + tap * other_.dilation - other_.pad_begin;
  }

  Target target_of(const Operands& o, const Block& block, Index line, Index tile, Index column,
                   std::byte* scratch) const {
    const auto [at, count] = places_.in(scratch)[tile - block.tiles.begin];
    const Index pixel = block.image * down_.out * across_.out +
                        (scheme_.axis == 1 ? line * across_.out + at : at * across_.out + line);
    const Index step = along_.dilation * (scheme_.axis == 1 ? 1 : across_.out);
    Epilogue epilogue = shifted(o.epilogue, pixel, column);
    epilogue.residual.stride *= step;
    return {{o.y.data + pixel * o.y.stride + column, o.y.stride * step}, epilogue, count};
  }

  /// The first point of a tile, on one of the input lines that the block holds.
  float* transformed(const Block& block, Index tile, Index held, std::byte* scratch) const {
    return inputs_.in(scratch) + (tile - block.tiles.begin) * tile_pitch_ + held * width_;
  }

  /// Gives whether all pixels are of like size, so that no tile needs a closer check.
  bool transform_inputs(const Block& block, std::byte* scratch) const {
    float* zeros = zeros_.in(scratch);
    std::fill_n(zeros, channels_, 0.0F);
    PixelSizes sizes{};
    std::ranges::fill(sizes.least, INFINITY);
    const Index step = along_.dilation * width_ * (scheme_.axis == 1 ? 1 : across_.size);
    for (Index held = 0; held < held_lines(block.lines.size()); ++held) {
      const Index line = input_line(block.lines.begin, 0) + held * other_.stride / line_step_;
      for (Index tile = block.tiles.begin; tile < block.tiles.end + more_tiles_; ++tile) {
        const Index start = places_.in(scratch)[tile - block.tiles.begin].first;
        for (Index phase = 0; phase < along_.stride; ++phase) {
          std::array<const float*, line_points> pixels;
          unsigned padding = 0;
          const auto at = [&](Index i) {
            return pixel_at(block, line, start, i * along_.stride + phase);
          };
          if (const float* first = at(0); first != nullptr && at(line_points - 1) != nullptr) {
#pragma GCC unroll 8
            for (Index i = 0; i < line_points; ++i) pixels[i] = first + i * step;
          } else {
            for (Index i = 0; i < line_points; ++i) {
              pixels[i] = at(i) != nullptr ? at(i) : zeros;
              padding |= pixels[i] == zeros ? 1U << i : 0;
            }
          }
          kernels_.layers->line_to_points(
              pixels.data(), padding,
              {transformed(block, tile, held, scratch) + phase * channels_, plane_}, channels_,
              sizes);
        }
      }
    }
    const float top = largest_of(sizes.largest, std::ssize(sizes.largest), 0);
    return top < largest_safe_size && std::ranges::min(sizes.least) >= top * least_size_share;
  }

  /// Whether the transforms are accurate enough for every output of a tile. That depends on the
  /// pixels that it reads, and so neither on threads nor on the batch.
  bool suits_transforms(const Block& block, Index line, Index tile, std::byte* scratch) const {
    const std::span sizes(sizes_.in(scratch), steps_);
    for (Index step = 0; step < steps_; ++step) {
      sizes[step] = 0;
      for (Index tap = 0; tap < other_.kernel; ++tap) {
        if (const float* x = pixel_at(block, input_line(line, tap), first_output(tile), step))
          sizes[step] = largest_of(x, channels_, sizes[step]);
      }
    }
    const float top = largest_of(sizes.data(), steps_, 0);
    for (Index i = 0; i < outputs_of(tile); ++i) {
      if (largest_of(&sizes[i * along_.stride], along_.kernel, 0) < top * least_size_share)
        return false;
    }
    return top < largest_safe_size;
  }

  /// Copies the tile's windows into rows, and multiplies those by the weights as the model has
  /// them.
  void sum_directly(ThreadPool& pool, const Operands& o, const Block& block, Index line, Index tile,
                    std::byte* scratch) const {
    float* window = windows_.in(scratch);
    for (Index i = 0; i < scheme_.side; ++i) {
      for (Index tap = 0; tap < down_.kernel * across_.kernel; ++tap, window += channels_) {
        const std::array taps = {tap / across_.kernel, tap % across_.kernel};
        const float* x = pixel_at(block, input_line(line, taps[1 - scheme_.axis]),
                                  first_output(tile), i * along_.stride + taps[scheme_.axis]);
        x != nullptr ? std::copy_n(x, channels_, window) : std::fill_n(window, channels_, 0.0F);
      }
    }
    const OutputRows sums = {direct_sums_.in(scratch), shape_.out_channels};
    direct_->run(
        pool,
        {windows_.in(scratch), o.weights, {o.epilogue.bias}, sums, direct_scratch_.in(scratch)});
    const Target y = target_of(o, block, line, tile, 0, scratch);
    finish_sums(kernels_, {sums.data, sums.stride}, y.epilogue, y.out, y.count,
                shape_.out_channels);
  }

  Index held_lines(Index out_lines) const { return (out_lines - 1) * line_step_ + reach(other_); }

  /// In the order of `pack_line_points`: by part of the window, and then by tap of the other axis.
  std::vector<Run> runs() const {
    std::vector<Run> all;
    for (Index part = 0; part < scheme_.parts; ++part) {
      for (Index tap = 0; tap < other_.kernel; ++tap)
        all.push_back(
            {part * along_.dilation * tile_pitch_ + tap * other_.dilation * width_, width_});
    }
    return all;
  }

  /// If the weights stay in L2, a block's points should stay in L1 or near it. Otherwise each block
  /// streams all the weights, and is as large as L2 allows.
  Index rows_that_fit() const {
    const Index floats =
        line_points * (line_step_ * width_ + (packing_.is_paired ? scheme_.depth : 0) + 64);
    const Index fit =
        std::max({l2_floats() / (weights_stay_ ? 8 : 2) / floats, Index{24}, 3 * more_tiles_});
    // Each thread gets a block, unless they would be too small to share the weights' cost.
    return std::min(round_up(fit, 24),
                    std::max<Index>(divide_up(shape_.batch * other_.out * tiles_, threads_), 24));
  }

  const Packing packing_;
  const LineScheme scheme_{packing_.method, shape_};
  const WindowAxis along_ = shape_.window[scheme_.axis];
  const WindowAxis other_ = shape_.window[1 - scheme_.axis];
  const Index channels_ = shape_.in_channels;
  const Index width_ = along_.stride * channels_;  // Floats of a point, on one line
  const bool weights_stay_ = stay_in_l2(line_points * scheme_.depth * shape_.out_channels);
  const bool has_empty_windows_ = along_.pad_begin >= reach(along_) ||
                                  along_.size < along_.dilation ||
                                  taps_inside(along_, along_.out - 1).count == 0;
  const Index tiles_ = tiles_along(along_, scheme_.side);
  const Index more_tiles_ = (scheme_.parts - 1) * along_.dilation;  // That a block's last ones read
  const Index steps_ = ((scheme_.parts - 1) * scheme_.side + line_points) * along_.stride;

  // Held lines from one output line to the next. A window of one line holds none in between.
  const Index line_step_ = other_.kernel == 1 ? 1 : other_.stride;
  const Index tile_blocks_ = divide_up(tiles_, rows_that_fit());
  const Index most_tiles_ = divide_up(tiles_, tile_blocks_);
  const Index line_blocks_ =
      divide_up(other_.out, std::max<Index>(rows_that_fit() / most_tiles_, 1));
  const Index most_lines_ = divide_up(other_.out, line_blocks_);
  const Index tile_pitch_ = held_lines(most_lines_) * width_;
  const Index plane_ = plane_size((most_tiles_ + more_tiles_) * tile_pitch_);

  PointProducts products_{kernels_, line_points, runs(), shape_.out_channels, packing_.is_paired};
  const Panels panels_ = products_.layout().panels;
  const Tiling tiling_{shape_.batch * line_blocks_ * tile_blocks_, 1, panels_.count(), threads_,
                       false};

  const Packing direct_packing_ = {Method::direct, packing_.is_paired};
  const Index direct_size_ = packed_size(kernels_, direct_packing_, shape_);
  const Index window_floats_ = down_.kernel * across_.kernel * channels_;
  const SharedConvolution direct_ = make_direct(kernels_, direct_packing_,
                                                {1,
                                                 1,
                                                 window_floats_,
                                                 shape_.out_channels,
                                                 {{}, {.size = scheme_.side, .out = scheme_.side}}},
                                                1, false, 0);

  template <class T>
  using Array = const ScratchLayout::Array<T>;
  Array<float> inputs_ = layout_.add<float>(line_points * plane_);
  Array<const float*> rows_ = layout_.add<const float*>(most_lines_ * most_tiles_);
  Array<bool> is_direct_ = layout_.add<bool>(most_lines_ * most_tiles_);
  Array<Place> places_ = layout_.add<Place>(most_tiles_ + more_tiles_);
  Array<float> zeros_ = layout_.add<float>(channels_);
  Array<float> sizes_ = layout_.add<float>(steps_);
  Array<float> windows_ = layout_.add<float>(scheme_.side * window_floats_);
  Array<float> direct_sums_ = layout_.add<float>(scheme_.side * shape_.out_channels);
  Array<std::byte> direct_scratch_ = layout_.add<std::byte>(direct_->scratch_bytes());
};

}  // namespace

LineScheme::LineScheme(Method method, const ConvShape& shape)
    : axis(shape.window[0].kernel > shape.window[1].kernel ? 0 : 1),
      stride(method == Method::strided_line ? 2 : 1) {
  const Index taps = divide_up(shape.window[axis].kernel, stride);
  side = line_points + 1 - std::clamp<Index>(taps, 2, 5);
  // Each part has the taps up to the next tile's first, and the last has one more.
  parts = std::max<Index>(divide_up(taps - 1, side), 1);
  depth = parts * shape.window[1 - axis].kernel * stride * shape.in_channels;
}

void pack_line_points(const KernelSet& kernels, const LineScheme& scheme, const ConvShape& shape,
                      Index columns, const float* direct, OutputRows points) {
  // A finite point's weight is the window's polynomial there, over the product of the point's
  // distances to the others. Infinity's is the highest tap.
  constexpr std::array<double, line_points - 1> places = {0, 0.5, -0.5, 1, -1, 2, -2};
  const Index highest = line_points - scheme.side;
  const auto factor = [&](std::size_t point, Index power) {
    if (point == places.size()) return power == highest ? 1.0 : 0.0;
    double value = 1;
    for (Index i = 0; i < power; ++i) value *= places[point];
    for (const double other : places) value /= other == places[point] ? 1 : places[point] - other;
    return value;
  };

  const Index kernel = shape.window[scheme.axis].kernel;
  const Index lines = shape.window[1 - scheme.axis].kernel;
  const Index floats = shape.in_channels * columns;
  for (Index i = 0; i < scheme.parts * lines * scheme.stride; ++i) {
    const Index part = i / scheme.stride / lines;
    const Index line = i / scheme.stride % lines;
    const Index taps = part + 1 < scheme.parts ? scheme.side : highest + 1;
    for (int point = 0; point < line_points; ++point) {
      std::array<Index, line_points> offsets{};
      std::array<float, line_points> factors{};
      Index count = 0;
      for (; count < taps; ++count) {
        const Index tap = (part * scheme.side + count) * scheme.stride + i % scheme.stride;
        if (tap >= kernel) break;
        offsets[count] = (scheme.axis == 1 ? line * kernel + tap : tap * lines + line) * floats;
        factors[count] = static_cast<float>(factor(point, count));
      }
      kernels.blend(direct, offsets.data(), factors.data(), std::max<Index>(count, 1),
                    points.data + point * points.stride + i * floats, floats);
    }
  }
}

SharedConvolution make_line_winograd(const KernelSet& kernels, Packing packing,
                                     const ConvShape& shape, int threads) {
  return std::make_shared<LineWinograd>(kernels, packing, shape, threads);
}

}  // namespace skerry::cpu
