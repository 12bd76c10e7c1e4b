#pragma once

#include "core/base/geometry/strides.h"

namespace skerry {

/// Where the matrices of a batch lie. A stride is 0 along an axis that broadcasts.
struct MatrixBatch {
  Shape strides;  ///< One for each axis of the batch
  MatrixStrides matrix;

  /// Where the matrix at a flat position of `batch` starts.
  Index offset(const Shape& batch, Index position) const {
    Index sum = 0;
    for (std::size_t axis = batch.size(); axis-- > 0; position /= batch[axis])
      sum += position % batch[axis] * strides[axis];
    return sum;
  }
};

}  // namespace skerry
