#pragma once

#include "backends/cpu/simd/layer_kernels.h"
#include "core/base/math/requantization.h"

// The inner loops of quantized layers. Activations are unsigned bytes. Sums are exact, and no
// float arithmetic is fused, so every instruction set gives the same results.
// Like kernel_set.h, this header may hold no inline code.

namespace skerry::cpu {

using Byte = std::uint8_t;

/// Like `Rows` and `OutputRows`.
struct ByteRows {
  const Byte* data = nullptr;
  Index stride = 0;
  Index step = 1;
};

struct OutputBytes {
  Byte* data = nullptr;
  Index stride = 0;
};

/// One axis of a window of bytes.
struct ByteTaps {
  Index count;
  Index stride;
};

/// Exact sums, in rows of whole vectors: int32, or floats that are whole numbers.
struct Sums {
  Rows rows;
  bool floats = false;
};

/// `(sum + bias - input_zero * weight_sums) * scale + shift`, by column. Each array may be null.
struct Rescaling {
  const std::int32_t* bias = nullptr;
  const float* scale = nullptr;
  const std::int32_t* weight_sums = nullptr;
  int input_zero = 0;
  const float* shift = nullptr;
};

/// How sums become bytes. The scale and the shift are finite.
struct Requantization {
  Rescaling rescaling;
  ByteRange range;
  OutputBytes out;

  /// If set, a product writes floats in place of bytes, and applies this residual and activation.
  const Epilogue* floats = nullptr;
};

/// The least and the largest of some numbers and 0.
struct Extremes {
  float least;
  float most;
};

/// Some output lines of a depthwise layer, on one image. Both axes have 3 taps or both 5, the same
/// stride of 1 or 2, and no dilation.
struct ByteWindows {
  const Byte* image;
  Index pixel_stride;
  int zero;
  WindowAxis down;
  WindowAxis across;
  Index first_line;
  Index lines;
  Index channels;  ///< At least a vector

  /// For each tap across, a row of words of int8: the window's last four lines, from the last up.
  /// With 5 taps, as many rows follow that have its first line in byte `4 - stride`.
  Rows weights;
};

/// Of one block of a row that was rounded to int8.
struct BlockScale {
  float scale;
  std::int32_t offset;  ///< Minus the block's sum, times a factor
};

/// Rows of int8, in whole blocks. Each eight are in the order 0, 2, 4, 6, 1, 3, 5, 7.
struct BlockRows {
  const Byte* bytes;
  Index stride;
  const BlockScale* scales;
  Index blocks;  ///< Of a row
};

struct IntegerWinogradKernels {
  /// From the pixels of a tile, less `zero`, to as many points of int16 in whole vectors.
  void (*from_bytes)(const Byte* const* pixels, int zero, OutputBytes points, Index channels);

  /// From the int32 points of `count` tiles in a row to their lines of sums. Both are dense, and
  /// `columns` are whole vectors.
  void (*to_sums)(Rows points, OutputRows sums, Index count, Index columns);
};

struct IntegerKernels {
  /// Each "float" of the rows and the panel is two int16 numbers, and each of the output is an
  /// int32. They have no epilogue, and write sums in whole vectors.
  void (*multiply_pairs)(const Product& product);

  /// The same for four bytes by four int8 weights. Of those, the first two and the last two may
  /// each add up to at most `most_pair` in magnitude, since some CPUs sum them in 16 bits.
  void (*multiply_quads)(const Product& product);
  int most_pair;
  bool signed_quads;    ///< Whether it takes the bytes less 128, as int8
  bool has_fast_pairs;  ///< Whether products of int16 are faster than those of floats

  /// The same as quads, of unsigned bytes and any int8 weights, for runs of an even length. Each
  /// two rows of the panel are one, with both words of a column side by side. Null in most sets.
  void (*multiply_octets)(const Product& product);

  /// Rounds one row for `BlockRows`, with `zero` as the factor of its offsets. A block that is not
  /// finite gets a scale that is not. `rounded` is scratch memory for a block in each lane and four
  /// more vectors, and `bytes` has room for a vector more.
  void (*round_blocks)(const float* x, Index depth, Index block, int zero, float* rounded,
                       Byte* bytes, BlockScale* scales);

  /// Multiplies rows by a panel of 4 bits, into dense rows of `sums`, each from `start`. The factor
  /// of their offsets is 1 if the panel has zero points, and else 8.
  void (*multiply_blocks)(const CodePanel& panel, BlockRows x, Index rows, const float* start,
                          float* sums);

  /// Writes `in - zero` as int16.
  void (*to_shorts)(ByteRows in, int zero, OutputBytes out, Index rows, Index columns);

  /// Makes a panel of `depth` rows of bytes, less `zero`. A word has four rows as int8, or unless
  /// `quads` two as int16. Rows past the last are 0, and columns past the last are not defined.
  void (*interleave)(ByteRows in, int zero, bool quads, float* panel, Index depth, Index columns);

  /// Fills each row of `out` with `factor * sum + offset` as int32, from the sum of that row of
  /// `in`, which is signed if `signed_quads`. `width` is whole vectors.
  void (*spread_sums)(ByteRows in, int factor, int offset, OutputRows out, Index rows, Index depth,
                      Index width);

  /// Writes `in + shift`, modulo 256.
  void (*shift)(ByteRows in, int shift, OutputBytes out, Index rows, Index columns);

  /// `(in - zero) * scale`
  void (*dequantize)(ByteRows in, int zero, float scale, OutputRows out, Index rows, Index columns);

  /// At least one of the two is NaN if any number is.
  Extremes (*extremes)(const float* in, Index count);

  /// `in / scale` as bytes. NaN becomes the least.
  void (*quantize)(const float* in, float scale, ByteRange range, Byte* out, Index count);

  /// Those two for int16.
  void (*dequantize_shorts)(const std::int16_t* in, int zero, float scale, float* out, Index count);
  void (*quantize_shorts)(const float* in, float scale, int zero, std::int16_t* out, Index count);

  void (*requantize)(Sums in, const Requantization& how, Index rows, Index columns);

  /// Applies a residual and an activation in place, to the rows from `first` on.
  void (*finish_floats)(const Epilogue& epilogue, OutputRows out, Index first, Index rows,
                        Index columns);

  /// To floats, or without a scale to int32.
  void (*rescale)(Sums in, const Rescaling& rescaling, OutputRows out, Index rows, Index columns);

  /// A depthwise layer and its requantization, without a shift, and with a bias of at most 2²³.
  /// Its input is whole numbers in whole vectors, and holds its padding, out to a multiple of 8
  /// outputs. Gives false, and does nothing, if it has no code for that window.
  bool (*depthwise)(const WindowLine& line, Rows weights, const Requantization& how);

  /// A depthwise layer by products of bytes; null in a set that has no exact one. Without a
  /// `range`, it writes what `rescale` would.
  void (*depthwise_quads)(const ByteWindows& windows, const Rescaling& rescaling,
                          const ByteRange* range, OutputBytes out);

  IntegerWinogradKernels winograd2;
  IntegerWinogradKernels winograd4;

  /// `table` has 256 entries.
  void (*look_up)(const Byte* table, ByteRows in, OutputBytes out, Index rows, Index columns);

  void (*combine)(const Combination& how, ByteRows a, ByteRows b, OutputBytes out, Index rows,
                  Index columns);

  /// The largest byte of each of `rows` windows, which start at the rows of `in`; 0 if it is empty.
  void (*largest)(ByteRows in, ByteTaps down, ByteTaps across, OutputBytes out, Index rows,
                  Index columns);

  /// `out[c] = (in[0][c] - zero + in[1][c] - zero + ...) * scale`, for under 2²³ rows.
  void (*sum_columns)(ByteRows in, int zero, float scale, float* out, Index rows, Index columns);
};

}  // namespace skerry::cpu
