#pragma once

// The sizes and limits of NVDLA's configuration `nv_small`, and its rounding.

#include <algorithm>

#include "core/base/shape.h"

namespace skerry::nvdla {

/// The bytes of a memory atom and of a buffer entry. It is also the channels, and the kernels, that
/// are multiplied in one cycle.
inline constexpr Index atom = 8;

inline constexpr Index max_dimension = 8192;
inline constexpr Index max_addresses = 6144;  ///< Of one task
inline constexpr Index max_ops = 32767;       ///< Of one task
inline constexpr Index weight_alignment = 256;

// The convolution buffer, which holds an op's whole input and some of its weights.
inline constexpr Index bank_count = 32;
inline constexpr Index bank_entries = 512;
inline constexpr Index bank_bytes = bank_entries * atom;
/// The manual wants these bytes beyond one group of kernels. NVIDIA's compiler leaves none.
inline constexpr Index weight_margin = 128;

inline constexpr Index max_kernel = 32;
inline constexpr Index max_stride = 8;  ///< Also of pooling
inline constexpr Index max_dilation = 32;
inline constexpr Index max_pad_before = 31;
inline constexpr Index max_pad_after = 63;
inline constexpr Index max_entries_per_slice = 16384;
inline constexpr Index max_release = 4096;
inline constexpr Index max_conv_truncate = 16;

inline constexpr Index max_shift = 63;  ///< Of the SDP

inline constexpr Index max_pool_window = 8;
inline constexpr Index max_strips = 64;

/// The buffer entries of one row of input.
constexpr Index entries_per_slice(Index width, Index channels) {
  return width * divide_up(channels, atom);
}

/// The most outputs in a row of one strip. The PDP's line buffer holds every row that is open.
constexpr Index max_strip_width(Index window_height, Index stride_y) {
  const Index open = divide_up(window_height, stride_y);
  return open <= 1 ? 128 : open == 2 ? 64 : open <= 4 ? 32 : 16;
}

/// `x / 2^shift` to the nearest, with ties away from zero. `x` must be within 62 bits.
constexpr Index shift_right(Index x, int shift) {
  return shift == 0 ? x : (x + (Index{1} << (shift - 1)) - (x < 0 ? 1 : 0)) >> shift;
}

/// The nearest number of that many signed bits.
constexpr Index saturate(Index x, int bits) {
  return std::clamp(x, -(Index{1} << (bits - 1)), (Index{1} << (bits - 1)) - 1);
}

}  // namespace skerry::nvdla
