#pragma once

// The sizes and limits of NVDLA's configuration `nv_small`, and its rounding.

#include <algorithm>

#include "core/base/shape.h"

namespace skerry::nvdla {

/// The hardware moves data in atoms of this many bytes, one for each channel. It also multiplies
/// this many channels by this many kernels in a cycle.
inline constexpr Index atom = 8;

inline constexpr Index max_dimension = 8192;
inline constexpr Index max_addresses = 6144;  ///< In one task
inline constexpr Index max_ops = 32767;       ///< In one task
inline constexpr Index weight_alignment = 256;

// The convolution buffer, which holds an op's whole input and some of its weights.
inline constexpr Index bank_count = 32;
inline constexpr Index bank_entries = 512;
inline constexpr Index bank_bytes = bank_entries * atom;
/// The manual asks for this many spare bytes after one group of kernels. NVIDIA's compiler leaves
/// none.
inline constexpr Index weight_margin = 128;

inline constexpr Index max_kernel = 32;
inline constexpr Index max_stride = 8;  ///< For convolution and pooling
inline constexpr Index max_dilation = 32;
inline constexpr Index max_pad_before = 31;
inline constexpr Index max_pad_after = 63;
inline constexpr Index max_release = 4096;
inline constexpr Index max_conv_truncate = 16;

inline constexpr Index max_shift = 63;  ///< In the SDP

inline constexpr Index max_pool_window = 8;
inline constexpr Index max_strips = 64;

/// The number of buffer entries that one row of input takes.
constexpr Index entries_per_slice(Index width, Index channels) {
  return width * divide_up(channels, atom);
}

/// The widest strip of outputs that the PDP can pool. Its line buffer must hold every output row
/// that is in progress.
constexpr Index max_strip_width(Index window_height, Index stride_y) {
  const Index open = divide_up(window_height, stride_y);
  return open <= 1 ? 128 : open == 2 ? 64 : open <= 4 ? 32 : 16;
}

/// Rounds `x / 2^shift` to the nearest integer, with ties away from zero. `x` must fit 62 bits.
constexpr Index shift_right(Index x, int shift) {
  return shift == 0 ? x : (x + (Index{1} << (shift - 1)) - (x < 0 ? 1 : 0)) >> shift;
}

/// Clamps `x` to a signed integer of that many bits.
constexpr Index saturate(Index x, int bits) {
  return std::clamp(x, -(Index{1} << (bits - 1)), (Index{1} << (bits - 1)) - 1);
}

}  // namespace skerry::nvdla
