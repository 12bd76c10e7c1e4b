#pragma once

#include "backends/cpu/conv/convolution.h"
#include "backends/cpu/schedule/tiling.h"
#include "backends/cpu/simd/integer_kernels.h"

namespace skerry::cpu {

/// What is done to a convolution's input on its way to the product, which takes it a word of four
/// bytes at a time.
enum class Staging {
  padding,
  prologue,
  bf16,
  pairs,  ///< Bytes become int16, less their zero point
  quads,  ///< Bytes stay bytes
};

inline bool reads_bytes(Staging staging) { return staging >= Staging::pairs; }

inline Index per_word(Staging staging) {
  return staging == Staging::quads ? 4 : staging >= Staging::bf16 ? 2 : 1;
}

/// How many neighbouring taps make one run, which is then padded to whole words. For a few integer
/// channels that is a line of the window, so that little is lost to the padding.
Index taps_per_run(const ConvShape& shape, Staging staging);

/// Finds the windows of a convolution's input as rows of a product, where they lie: there is no
/// im2col. Padding and conversions are applied by staging a band of lines in scratch memory.
///
/// Lines are counted through the whole batch, as if its images were stacked.
class Patches {
 public:
  struct Input {
    const void* x;
    Prologue prologue;
    int zero = 0;  ///< Of bytes
  };

  Patches(const KernelSet& kernels, const ConvShape& shape, Staging staging = Staging::padding);

  /// The runs of one window, over the channels of one group.
  std::vector<Run> runs() const;

  /// Words from one group's channels to the next's.
  Index group_stride() const { return group_ / word; }

  /// Spans of output pixels must be multiples of this.
  Index unit() const { return staged_ ? across_.out : 1; }

  /// Makes room for `find` on up to that many output pixels.
  void reserve(ScratchLayout& layout, Index pixels);

  /// The start of each output pixel's window.
  const float* const* find(const Input& input, Span pixels, std::byte* scratch) const;

  /// The part of `x` that those output pixels read.
  Lookahead input_of(const void* x, Span pixels) const;

 private:
  static constexpr Index word = sizeof(float);

  Index first_line_read(Index out_line) const {
    return out_line / down_.out * height_ + out_line % down_.out * down_.stride;
  }

  void stage(const Input& input, Span lines, Byte* band) const;
  void convert(const Input& input, Index image, const Byte* source, Index pixels, Byte* out) const;

  const KernelSet& kernels_;
  WindowAxis down_;
  WindowAxis across_;
  Index batch_;
  Index groups_;
  Index channels_;  // Of one group
  Staging staging_;
  Index run_taps_;
  Index input_pixel_;  // Bytes of a pixel of the input
  Index group_;        // Bytes of one group in a pixel that windows read
  Index pixel_;        // And of all groups
  bool staged_;
  Index height_;  // Of the image that windows are read from: the input, or its padded copy
  Index line_;    // Bytes in a line of that image
  ScratchLayout::Array<const float*> pointers_;
  ScratchLayout::Array<Byte> band_;
};

/// The pixels of the padded input that some window touches.
inline Index covered(const WindowAxis& s) { return (s.out - 1) * s.stride + reach(s); }
inline bool is_padded(const WindowAxis& s) { return s.pad_begin > 0 || covered(s) > s.size; }

/// Whether the product cannot read such an input where it lies.
bool needs_staging(const KernelSet& kernels, const ConvShape& shape, Staging staging);

}  // namespace skerry::cpu
