// With a few rows, a product takes as long as fetching its weights, so those are unpacked in
// registers and never stored. With more rows, the unpacking is shared: a part of one panel becomes
// floats in scratch memory, where the GEMM's micro-kernel finds it in the cache.
//
// Both ways add the same products in the same order, so the choice changes no bit.

#include "backends/cpu/quantized/code_product.h"

#include <cstring>

#include "backends/cpu/simd/integer/integer_kernels.h"

namespace skerry::cpu {
namespace {

/// The sizes of a matrix's `CodePanel`s. A word takes the place of a float.
struct CodeLayout {
  CodeLayout(const KernelSet& kernels, const ops::PackedMatrix& m)
      : bits(m.bits),
        block(m.block),
        has_zeros(m.has_zero_points),
        width(Index{CodePanel::vectors} * kernels.lanes),
        panels(divide_up(m.filters, width)),
        header(width + (m.has_zero_points ? kernels.lanes : 0)),
        block_floats(header + m.block_bytes() / 4 * width),
        panel_floats(m.blocks() * block_floats) {}

  CodePanel panel(const float* weights, Index i) const {
    return {weights + i * panel_floats, bits, block, has_zeros};
  }

  int bits;
  Index block;
  bool has_zeros;
  Index width;
  Index panels;
  Index header;
  Index block_floats;
  Index panel_floats;
};

/// Rounds each block of its rows to int8, and multiplies those by the codes as they are.
class RoundedProduct final : public Convolution {
 public:
  RoundedProduct(const KernelSet& kernels, const ops::PackedMatrix& matrix, const ConvShape& shape,
                 int threads)
      : Convolution(kernels, shape, threads), matrix_(matrix), codes_(kernels, matrix) {}

  std::string_view name() const override { return "int8 by int4"; }

  void run(ThreadPool& pool, const Operands& o) const override {
    const IntegerKernels& k = *kernels_.integers;
    for_tasks(pool, o.scratch, tiling_.tasks(), [&](Index task, std::byte* mine) {
      const Span rows = tiling_.rows_of(task);
      const Index blocks = matrix_.blocks();
      for (Index r = 0; r < rows.size(); ++r) {
        k.round_blocks(o.x + (rows.begin + r) * matrix_.depth, matrix_.depth, matrix_.block,
                       matrix_.has_zero_points ? 1 : matrix_.middle(), rounded_.in(mine),
                       bytes_.in(mine) + r * pitch_, scales_.in(mine) + r * blocks);
      }
      for (auto [i, end] = tiling_.panels_of(task); i < end; ++i) {
        const Index first = i * codes_.width;
        const Index columns = std::min(codes_.width, matrix_.filters - first);
        std::fill_n(start_.in(mine), codes_.width, 0.0F);
        if (o.epilogue.bias != nullptr)
          std::copy_n(o.epilogue.bias + first, columns, start_.in(mine));
        for (Index r = 0; r < rows.size(); r += band) {
          const Index count = std::min(band, rows.size() - r);
          k.multiply_blocks(
              codes_.panel(o.weights, i),
              {bytes_.in(mine) + r * pitch_, pitch_, scales_.in(mine) + r * blocks, blocks}, count,
              start_.in(mine), sums_.in(mine));
          finish_sums(
              kernels_, {sums_.in(mine), codes_.width}, shifted(o.epilogue, rows.begin + r, first),
              {o.y.data + (rows.begin + r) * o.y.stride + first, o.y.stride}, count, columns);
        }
      }
    });
  }

 private:
  static constexpr Index band = 24;  // Rows whose sums stay in L1 for the epilogue

  const ops::PackedMatrix matrix_;
  const CodeLayout codes_;
  // An odd number of cache lines, with one to spare.
  const Index pitch_ = ((divide_up(matrix_.blocks() * matrix_.block, 64) + 1) | 1) * 64;
  const Tiling tiling_{across_.out, round_up(divide_up(l2_floats(), pitch_), band), codes_.panels,
                       threads_, matrix_.filters > across_.out};
  const ScratchLayout::Array<Byte> bytes_ = layout_.add<Byte>(tiling_.tallest() * pitch_);
  const ScratchLayout::Array<BlockScale> scales_ =
      layout_.add<BlockScale>(tiling_.tallest() * matrix_.blocks());
  const ScratchLayout::Array<float> rounded_ =
      layout_.add<float>(std::min<Index>(matrix_.blocks(), kernels_.lanes) * matrix_.block +
                         4 * Index{kernels_.lanes});
  const ScratchLayout::Array<float> start_ = layout_.add<float>(codes_.width);
  const ScratchLayout::Array<float> sums_ = layout_.add<float>(band * codes_.width);
};

class CodeProduct final : public Convolution {
 public:
  CodeProduct(const KernelSet& kernels, const ops::PackedMatrix& matrix, const ConvShape& shape,
              int threads)
      : Convolution(kernels, shape, threads), matrix_(matrix), codes_(kernels, matrix) {
    const Index rows = across_.out;
    const Index most_rows = kernels.layers->code_rows;
    in_registers_ = rows <= most_rows;
    // Each block of rows unpacks the weights again, so blocks are at least this tall.
    const Index fit = std::clamp<Index>(l2_floats() / 2 / matrix.depth, 192, 4096);
    tiling_ = Tiling(rows, fit, codes_.panels, threads, matrix.filters > rows);
    if (in_registers_) {
      tiling_.blocks = 1;
      tiling_.groups = std::min<Index>(codes_.panels, threads);
    }
    // A part that few rows share should stay in L1.
    part_depth_ = in_registers_ ? 0 : std::min<Index>(matrix.depth, rows < 48 ? 96 : 512);
    pointers_ = layout_.add<const float*>(tiling_.tallest());
    floats_ = layout_.add<float>((part_depth_ + 1) * codes_.width);
    sums_ = layout_.add<float>(std::max(tiling_.tallest(), most_rows) * codes_.width);
  }

  std::string_view name() const override { return in_registers_ ? "packed gemv" : "packed gemm"; }

  void run(ThreadPool& pool, const Operands& o) const override {
    for_tasks(pool, o.scratch, tiling_.tasks(), [&](Index task, std::byte* mine) {
      const Span rows = tiling_.rows_of(task);
      point_at_rows(pointers_.in(mine), o.x + rows.begin * matrix_.depth, matrix_.depth,
                    rows.size());
      for (auto [i, end] = tiling_.panels_of(task); i < end; ++i) {
        const Index first = i * codes_.width;
        const Target target = {codes_.panel(o.weights, i),
                               rows.size(),
                               std::min(codes_.width, matrix_.filters - first),
                               shifted(o.epilogue, rows.begin, first),
                               {o.y.data + rows.begin * o.y.stride + first, o.y.stride}};
        in_registers_ ? multiply_in_registers(o.x, target, mine) : multiply_by_parts(target, mine);
      }
    });
  }

 private:
  /// The part of the output that one panel gives.
  struct Target {
    CodePanel panel;
    Index rows;
    Index columns;
    Epilogue epilogue;
    OutputRows y;
  };

  void multiply_in_registers(const float* x, const Target& t, std::byte* scratch) const {
    float* sums = sums_.in(scratch);
    std::fill_n(sums, codes_.width, 0.0F);
    if (t.epilogue.bias != nullptr) std::copy_n(t.epilogue.bias, t.columns, sums);
    kernels_.layers->multiply_codes(t.panel, {x, matrix_.depth}, t.rows, matrix_.depth, sums);
    finish_sums(kernels_, {sums, codes_.width}, t.epilogue, t.y, t.rows, t.columns);
  }

  /// The micro-kernel may be narrower than a panel, and then takes it in several strips.
  void multiply_by_parts(const Target& t, std::byte* scratch) const {
    const Index lanes = kernels_.lanes;
    const Index strip = kernels_.layers->panel_vectors * lanes;
    const auto padded = [&](Index first) {
      return std::min(strip, round_up(t.columns, lanes) - first);
    };
    float* floats = floats_.in(scratch);
    // A vector past the last column goes to a spare row.
    OutputRows vectors[CodePanel::vectors];
    for (Index c = 0; c < codes_.width; c += lanes) {
      const Index first = c / strip * strip;
      vectors[c / lanes] = c < t.columns
                               ? OutputRows{floats + first * part_depth_ + c - first, padded(first)}
                               : OutputRows{floats + codes_.width * part_depth_, 0};
    }
    for (Index begin = 0; begin < matrix_.depth; begin += part_depth_) {
      const Index end = std::min(begin + part_depth_, matrix_.depth);
      kernels_.layers->unpack_codes(t.panel, begin, end, vectors);
      const Run run = {begin, end - begin};
      // The next part's codes arrive while this one is multiplied.
      const Index done = codes_.panel_floats * end / matrix_.depth;
      const Index ahead = codes_.panel_floats * part_depth_ / matrix_.depth;
      for (Index first = 0; first < t.columns; first += strip) {
        const Epilogue epilogue = shifted(t.epilogue, 0, first);
        const OutputRows sums = {sums_.in(scratch) + first, codes_.width};
        const bool is_last = end == matrix_.depth;
        kernels_.layers->multiply({
            .rows = pointers_.in(scratch),
            .row_count = t.rows,
            .runs = &run,
            .run_count = 1,
            .panel = floats + first * part_depth_,
            .columns = std::min(strip, t.columns - first),
            .out = is_last ? OutputRows{t.y.data + first, t.y.stride} : sums,
            .partial = {begin > 0 ? sums.data : nullptr, sums.stride},
            .epilogue = is_last ? epilogue : Epilogue{epilogue.bias},
            .lookahead = {lookahead(t.panel.data + done, ahead)},
        });
      }
    }
  }

  const ops::PackedMatrix matrix_;
  const CodeLayout codes_;
  bool in_registers_;
  Index part_depth_;
  Tiling tiling_;
  ScratchLayout::Array<const float*> pointers_;
  ScratchLayout::Array<float> floats_;
  ScratchLayout::Array<float> sums_;
};

}  // namespace

Tensor pack_codes(const KernelSet& kernels, ThreadPool& pool, const ops::PackedMatrix& matrix,
                  const std::byte* codes, const std::byte* scales, const std::byte* zero_points) {
  const CodeLayout layout(kernels, matrix);
  Tensor packed = Tensor::zeros(DType::f32, {layout.panels, layout.panel_floats});
  const Index blocks = matrix.blocks();
  const Index words = matrix.block_bytes() / 4;
  parallel_for(pool, layout.panels, layout.panel_floats, [&](Index panel) {
    const Index columns = std::min(layout.width, matrix.filters - panel * layout.width);
    for (Index b = 0; b < blocks; ++b) {
      std::byte* out = packed.bytes() + 4 * (panel * layout.panel_floats + b * layout.block_floats);
      for (Index c = 0; c < columns; ++c) {
        const Index source = (panel * layout.width + c) * blocks + b;
        std::memcpy(out + 4 * c, scales + 4 * source, 4);
        if (layout.has_zeros)
          out[4 * (layout.width + c % kernels.lanes) + c / kernels.lanes] = zero_points[source];
        for (Index w = 0; w < words; ++w) {
          std::memcpy(out + 4 * (layout.header + w * layout.width + c),
                      codes + 4 * (source * words + w), 4);
        }
      }
    }
  });
  return packed;
}

SharedConvolution make_code_product(const KernelSet& kernels, const ops::PackedMatrix& matrix,
                                    const ConvShape& shape, int threads) {
  // Unpacking a weight costs about as much as two rows.
  const Index work = shape.macs() + 2 * matrix.filters * matrix.depth;
  threads = worthwhile_threads(kernels, static_cast<double>(work), threads);
  if (matrix.may_round_inputs && matrix.bits == 4)
    return std::make_shared<RoundedProduct>(kernels, matrix, shape, threads);
  return std::make_shared<CodeProduct>(kernels, matrix, shape, threads);
}

}  // namespace skerry::cpu
