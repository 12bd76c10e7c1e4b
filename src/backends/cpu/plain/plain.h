#pragma once

// Plain kernels in ONNX's layout, which sum in double. They are the twins that the fast ones are
// tested against, and they serve the types and ranks that have no fast one.

#include "backends/cpu/plain/window.h"
#include "core/base/dtype.h"
#include "core/platform/thread_pool.h"

namespace skerry::cpu {

struct ConvShape {
  Index batch = 1;
  Index groups = 1;
  Index in_channels = 1;   ///< Of one group
  Index out_channels = 1;  ///< Of one group
  Window window;

  Index macs() const;
};

/// For float32 and float64. `bias` may be null.
void plain_conv(ThreadPool& pool, DType dtype, const ConvShape& shape, const void* x,
                const void* weights, const void* bias, void* y);

enum class Pooling {
  maximum,
  average,         ///< Over the taps that are not padding
  padded_average,  ///< Over those and the padding, but not what hangs over it
};

/// For floats and bytes. `indices`, which may be null, gets each maximum's flat position.
void plain_pool(ThreadPool& pool, DType dtype, Pooling pooling, Index planes, const Window& window,
                const void* x, void* y, Index* indices);

/// A matrix in memory: element (r, c) is at `r * row_stride + c * column_stride`.
struct MatrixStrides {
  Index row_stride;
  Index column_stride;
};

/// `y = a * b`, which is dense, for any type of number. Integers wrap around.
void plain_matmul(ThreadPool& pool, DType dtype, Index rows, Index depth, Index columns,
                  const void* a, MatrixStrides a_strides, const void* b, MatrixStrides b_strides,
                  void* y);

}  // namespace skerry::cpu
