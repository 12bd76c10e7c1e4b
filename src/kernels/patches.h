#pragma once

#include "kernels/convolution.h"
#include "kernels/tiling.h"

namespace skerry::kernels {

/// Finds the windows of a convolution's input as rows of a product, where they lie: there is no
/// im2col. Padding, a prologue and rounding to bfloat16 are applied by staging a band of lines in
/// scratch memory.
///
/// Lines are counted through the whole batch, as if its images were stacked.
class Patches {
 public:
  enum class Staging { padding, prologue, bf16 };

  Patches(const KernelSet& kernels, const ConvShape& shape, Staging staging = Staging::padding);

  /// The runs of one window, over the channels of one group.
  std::vector<Run> runs() const;

  /// Spans of output pixels must be multiples of this.
  Index unit() const { return staged_ ? across_.out : 1; }

  /// Makes room for `find` on up to that many output pixels.
  void reserve(ScratchLayout& layout, Index pixels);

  /// The start of each output pixel's window.
  const float* const* find(const float* x, const Prologue& prologue, Span pixels,
                           std::byte* scratch) const;

  /// The part of `x` that those output pixels read.
  Lookahead input_of(const float* x, Span pixels) const;

 private:
  Index first_line_read(Index out_line) const {
    return out_line / down_.out * height_ + out_line % down_.out * down_.stride;
  }

  void stage(const float* x, const Prologue& prologue, Span lines, float* band) const;

  const KernelSet& kernels_;
  Slide down_;
  Slide across_;
  Index batch_;
  bool bf16_;
  Index channels_;
  Index run_;    // Floats of one group in a pixel that windows read
  Index pixel_;  // And of all groups
  bool staged_;
  Index height_;  // Of the image that windows are read from: the input, or its padded copy
  Index line_;    // Floats in a line of that image
  ScratchLayout::Array<const float*> pointers_;
  ScratchLayout::Array<float> band_;
};

/// The pixels of the padded input that some window touches.
inline Index covered(const Slide& s) { return (s.out - 1) * s.stride + reach(s); }
inline bool is_padded(const Slide& s) { return s.pad_begin > 0 || covered(s) > s.size; }

}  // namespace skerry::kernels
