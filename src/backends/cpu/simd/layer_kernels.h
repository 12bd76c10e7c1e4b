#pragma once

#include "backends/cpu/simd/kernel_set.h"
#include "core/base/geometry/window_axis.h"

// The inner loops of convolution, matrix multiplication and pooling, over channels-last data.
// Like kernel_set.h, this header may hold no inline code.

namespace skerry::cpu {

/// What follows a sum: `activation(sum + bias + residual)`.
struct Epilogue {
  const float* bias = nullptr;  ///< One a column; may be null
  Rows residual;                ///< May be null, or the output itself
  Activation activation;

  /// The residual is not added, but multiplies the result, as in a gated MLP. It is then not the
  /// output itself. Only products with a matrix take this.
  bool is_gated = false;

  /// If set, a product that is one vector wide also adds each row of its sums to the vector here.
  /// That shows whether any sum was NaN, without a pass over the output.
  float* total = nullptr;
};

/// A contiguous part of a row that a product sums over. A convolution's window has one run for each
/// of its lines.
struct Run {
  Index offset;
  Index length;
};

/// Memory to bring into L2 in the course of a product, at an even pace.
struct Lookahead {
  const void* start = nullptr;
  Index bytes = 0;
};

struct Requantization;

struct RowBalance {
  float correction;
  float scale;  ///< Undoes the row's power of two
  bool is_paired;
};

/// What a paired product needs beside its balanced operands.
struct Balance {
  const RowBalance* rows = nullptr;
  const float* corrections = nullptr;  ///< For each column
  const float* scales = nullptr;       ///< For each column; null before a long sum's last call
  bool are_all_paired = false;
};

/// How float weights are stored. Those of 16 bits are the same numbers exactly.
enum class Storage { f32, f16, bf16 };

/// Rows times one panel of packed weights.
struct Product {
  const float* const* rows;
  Index row_count;
  Index shift;  ///< Added to each of `rows`
  const Run* runs;
  Index run_count;
  const float* panel;  ///< For each element of the runs, `columns` rounded up to whole vectors
  Index columns;
  OutputRows out;

  /// A long sum is made in several calls. Each but the first continues from the sums in `partial`,
  /// and only the last has a residual or an activation.
  Rows partial;
  Epilogue epilogue;
  Lookahead lookahead[2];

  /// If set, a product of integers writes bytes as this says, and `out` is only scratch memory for
  /// its sums.
  const Requantization* requantization = nullptr;
  Balance balance;

  /// A kernel takes 16 bits only for the widest panel, and then one row at a time.
  Storage storage = Storage::f32;
};

/// Weights of 4 or 8 bits, for `vectors` vectors of columns. Each `block` rows are stored as that
/// many vectors of scales; with `has_zeros`, one vector of words, whose byte v is a zero point for
/// vector v; and then rows of words. A word holds neighbouring codes of one column, low bits first.
struct CodePanel {
  static constexpr int vectors = 4;

  const float* data;
  int bits;
  Index block;
  bool has_zeros;  ///< Else each zero point is the middle code
};

/// One output line of a window that keeps channels apart: a depthwise convolution, or a pool.
struct WindowLine {
  const float* in;    ///< The first line of the window that is not padding
  Index lines;        ///< How many are not padding
  Index line_stride;  ///< From one of those to the next
  Index pixel_stride;
  WindowAxis across;
  Index channels;
  OutputRows out;
};

/// The outputs of a Winograd tile that lie in the image: (y, x) is pixel `y * down + x * across`.
struct TilePixels {
  Index height;
  Index width;
  Index down;
  Index across;
};

/// Winograd's F(m, 3) turns a tile of (m + 2)² pixels into as many points, each of which is a
/// matrix product, and those back into m² outputs. `Rows` here are a tile's points.
struct WinogradKernels {
  /// Transforms the 9 taps of `count` filters, which are whole vectors.
  void (*weights)(Rows taps, OutputRows points, Index count);

  /// Transforms the pixels of one tile, which are given line by line. Gives the tile's energy: a
  /// sum of squares that is large if the transforms would spread a large or non-finite pixel to
  /// outputs whose window does not hold it.
  float (*input)(const float* const* pixels, OutputRows points, Index channels);

  void (*output)(Rows points, const Epilogue& epilogue, OutputRows out, const TilePixels& tile,
                 Index channels);

  /// Whether, for each output of the tile, the squares in its window are sure to add up to at least
  /// `bound`. If they are, the tile's large pixels drown no output in rounding error.
  bool (*windows_reach)(const float* const* pixels, const TilePixels& tile, Index channels,
                        float bound);

  /// In place of the products and `output`, sums each window directly. `weights` are the points of
  /// one panel, each with a row of whole vectors for each of the `depth` input channels.
  void (*direct)(const float* const* pixels, Index depth, Rows weights, const Epilogue& epilogue,
                 OutputRows out, const TilePixels& tile, Index channels);

  /// Applies an activation that `output` does not apply in registers. It is faster on several tiles
  /// at once.
  void (*finish)(const Activation& f, OutputRows out, const TilePixels& tiles, Index channels);
};

/// The points of Winograd's transforms along one axis.
inline constexpr int line_points = 8;

/// The range of some pixels' sizes, in the lanes of a vector. A pixel is as large as its largest
/// channel, and NaN is larger than any number.
struct PixelSizes {
  float least[16];
  float largest[16];
};

struct LayerKernels {
  int panel_vectors;  ///< The width of the widest panel
  int tile_rows;      ///< Rows that stay in registers with such a panel

  void (*multiply)(const Product& product);

  /// Makes floats of `count` weights of 16 bits, which are whole vectors.
  void (*widen)(Storage storage, const void* in, float* out, Index count);

  /// `out[r][c]` is the dot product of row `r` of `a` and row `c` of `b`. It writes whole vectors.
  void (*dot_rows)(Rows a, Index rows, Rows b, Index columns, Index depth, OutputRows out,
                   Lookahead ahead);

  /// Each "float" of the rows and the panel is two bfloat16 numbers, which `to_bf16` makes from
  /// neighbouring columns. Both are null in a set that lacks them, and need `has_bf16()`.
  void (*multiply_bf16)(const Product& product);
  void (*to_bf16)(Rows in, OutputRows out, Index rows, Index columns);

  /// Multiplies up to `code_rows` rows by a panel. `sums` has room for `code_rows` dense rows of
  /// the panel's width, and its first row is what each sum starts from.
  void (*multiply_codes)(const CodePanel& panel, Rows x, Index rows, Index depth, float* sums);
  int code_rows;

  /// Writes a panel's rows from `begin`, a multiple of 8, to before `end` as floats. Vector v goes
  /// to `out[v]`.
  void (*unpack_codes)(const CodePanel& panel, Index begin, Index end, const OutputRows* out);

  /// Channels mix within groups of `group`, which is a power of two up to a vector, and 1 for a
  /// true depthwise convolution. For each tap of the lines that are not padding, `weights` has
  /// `group` rows of whole vectors. Row k holds the weight from input channel c to output channel
  /// `c ^ k`.
  void (*depthwise)(const WindowLine& line, Rows weights, int group, const Epilogue& epilogue);

  void (*max_pool)(const WindowLine& line);

  /// Divides each sum by `lines` times the number of taps in a line. Taps in the padding count if
  /// `with_padding`.
  void (*average_pool)(const WindowLine& line, Index lines, bool with_padding);

  WinogradKernels winograd2;
  WinogradKernels winograd4;

  /// Transforms `line_points` pixels, and widens `sizes` to hold theirs. Bit i of `padding` leaves
  /// pixel i out of that.
  void (*line_to_points)(const float* const* pixels, unsigned padding, OutputRows points,
                         Index channels, PixelSizes& sizes);

  /// Writes the first `count` of a tile's `side` outputs, from points of whole vectors.
  void (*line_from_points)(Rows points, Index side, const Epilogue& epilogue, OutputRows out,
                           Index count, Index channels);
};

}  // namespace skerry::cpu
