#pragma once

// Copying every window of an image into a matrix (im2col) costs as much memory traffic as a small
// convolution itself. Instead the micro-kernel gets a pointer to each window where it lies, and one
// list of runs that all windows share (Dukhan, "The Indirect Convolution Algorithm", 2019).
//
// That holds only if every window has the same layout. So an input that needs padding or a
// conversion is first staged: the lines that a block of outputs reads are copied to scratch memory.

#include "backends/cpu/conv/convolution.h"
#include "backends/cpu/simd/integer/integer_kernels.h"

namespace skerry::cpu {

/// What staging does to the input, beside padding it. The micro-kernel reads words of four bytes.
enum class Staging {
  padding,   ///< Nothing more
  prologue,  ///< Applies the `Prologue`
  bf16,      ///< Rounds floats to bfloat16
  shorts,    ///< Int16 stays int16
  pairs,     ///< Bytes become int16, less their zero point
  quads,     ///< Bytes stay bytes, but signed ones if the CPU wants that
  octets,    ///< Bytes stay as they are
};

inline bool reads_integers(Staging staging) { return staging >= Staging::shorts; }

/// The bytes of an element of the input.
inline Index element_bytes(Staging staging) {
  return staging >= Staging::pairs ? 1 : staging == Staging::shorts ? 2 : 4;
}

/// What staging adds to each byte.
inline int byte_shift(const KernelSet& kernels, Staging staging) {
  return staging == Staging::quads && kernels.integers->signed_quads ? 128 : 0;
}

/// The channels in one word.
inline Index per_word(Staging staging) {
  return staging >= Staging::quads ? 4 : staging >= Staging::bf16 ? 2 : 1;
}

/// How many neighbouring taps make one run, which is padded to whole words. If integer channels do
/// not fill whole words, a run is a line of the window, so that the padding wastes less.
Index taps_per_run(const ConvShape& shape, Staging staging);

/// The pixels of the padded input from the first window's start to the last one's end.
inline Index padded_extent(const WindowAxis& s) { return (s.out - 1) * s.stride + reach(s); }
inline bool is_padded(const WindowAxis& s) { return s.pad_begin > 0 || padded_extent(s) > s.size; }

/// Whether the input has to be copied before the micro-kernel can read it.
bool needs_staging(const KernelSet& kernels, const ConvShape& shape, Staging staging);

/// Finds the windows of a convolution. Lines are numbered across the whole batch.
class Indirection {
 public:
  struct Input {
    const void* x;
    Prologue prologue;
    int zero = 0;  ///< The zero point of an input of integers
  };

  Indirection(const KernelSet& kernels, const ConvShape& shape, Staging staging = Staging::padding);

  /// The runs of one window, over the channels of one group.
  std::vector<Run> runs() const;

  /// Words from one group's channels to the next's.
  Index group_stride() const { return group_ / word; }

  /// The spans that `find` takes must start and end at multiples of this.
  Index unit() const { return staged_ ? across_.out : 1; }

  /// Makes room for `find` on up to that many output pixels.
  void reserve(ScratchLayout& layout, Index pixels);

  /// Stages the input if need be, and gives the start of each output pixel's window.
  const float* const* find(const Input& input, Span pixels, std::byte* scratch) const;

  /// The part of `x` to prefetch for those output pixels.
  Lookahead input_of(const void* x, Span pixels) const;

 private:
  static constexpr Index word = sizeof(float);

  Index first_line_read(Index out_line) const {
    return out_line / down_.out * height_ + out_line % down_.out * down_.stride;
  }

  void stage(const Input& input, Span lines, Byte* band) const;
  void convert(const Input& input, Index image, const Byte* source, Index pixels, Byte* out) const;

  const KernelSet& kernels_;
  ConvShape shape_;
  Staging staging_;
  WindowAxis down_ = shape_.window[0];
  WindowAxis across_ = shape_.window[1];
  Index groups_ = shape_.groups;
  Index channels_ = shape_.in_channels;  // Of one group
  Index run_taps_ = taps_per_run(shape_, staging_);
  // Bytes of a pixel of the input.
  Index input_pixel_ = groups_ * channels_ * element_bytes(staging_);
  // Bytes of one group in a pixel that windows read.
  Index group_ = round_up(channels_ * word / per_word(staging_), run_taps_ > 1 ? 1 : word);
  Index pixel_ = groups_ * group_;  // And of all groups
  bool staged_ = needs_staging(kernels_, shape_, staging_);
  // The height of the image that windows are read from: the input, or its padded copy.
  Index height_ = staged_ ? padded_extent(down_) : down_.size;
  // Bytes in a line of that image.
  Index line_ = round_up(
      element_count(std::array{staged_ ? padded_extent(across_) : across_.size, pixel_}), word);
  ScratchLayout::Array<const float*> pointers_;
  ScratchLayout::Array<Byte> band_;
};

}  // namespace skerry::cpu
