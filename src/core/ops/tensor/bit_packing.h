#pragma once

// Along one axis, each group of digits is stored as one number in a stream of bits.

#include "core/ops/table.h"

namespace skerry::ops {

/// Pack, which has one input, and Unpack, which has two.
struct BitPacking : Operator {
  Index axis;
  Index radix;
  Index group;
  Index limit = 1;  // A group's number is below this
  int width;        // The bits of a group's number

  explicit BitPacking(const Attributes& a);

  const std::type_info& kernel_key() const final { return typeid(BitPacking); }

  Dim words_for(Dim digits, DType word) const {
    require(word == DType::u8 || word == DType::u32, "packed words should be uint8 or uint32");
    return ((digits + (group - 1)) / group * width + (bits_of(word) - 1)) / bits_of(word);
  }
};

}  // namespace skerry::ops
