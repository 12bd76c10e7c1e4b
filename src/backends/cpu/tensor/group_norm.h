#pragma once

#include "backends/cpu/schedule/tiling.h"

namespace skerry::cpu {

/// Gives each group of neighbouring channels of each channels-last image a mean of 0 and a variance
/// of 1, then scales, shifts and activates its channels. The output may be the input.
class GroupNorm {
 public:
  /// None of them is 0.
  struct Sizes {
    Index batch;
    Index pixels;
    Index channels;
    Index groups;
  };

  struct Operands {
    const float* x;
    const float* scale;
    const float* shift;
    float epsilon;
    Activation activation;
    float* y;
    std::byte* scratch;
  };

  GroupNorm(const KernelSet& kernels, Sizes sizes);

  Index scratch_bytes() const { return layout_.bytes(); }

  void run(ThreadPool& pool, const Operands& operands) const;

 private:
  /// Some rows of one image. With too few channels to fill a vector, a row holds several pixels,
  /// and those that are left over make one more band, of a single shorter row.
  struct Band {
    Index start;  // In floats
    Index rows;
    Index columns;
  };

  Band band_at(Index index) const;

  /// From the moments of the group's bands to the factor and offset of each of its channels.
  void combine(const Operands& o, Index image, Index group) const;

  const KernelSet* kernels_;
  Sizes sizes_;
  Index row_pixels_;
  Index width_;  // Floats in a full row
  Index bands_;  // Of one image
  ScratchLayout layout_;
  ScratchLayout::Array<float> means_;  // These two have a row a band
  ScratchLayout::Array<float> squares_;
  ScratchLayout::Array<float> factors_;  // And these a row an image
  ScratchLayout::Array<float> offsets_;
};

}  // namespace skerry::cpu
