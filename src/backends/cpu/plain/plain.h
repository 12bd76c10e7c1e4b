#pragma once

// Reference kernels in ONNX's layout, which sum in double. The fast kernels are tested against
// them, and they serve the types and ranks that have no fast one.

#include "backends/cpu/simd/layer_kernels.h"
#include "core/base/dtype.h"
#include "core/base/geometry/strides.h"
#include "core/base/geometry/window.h"
#include "core/platform/thread_pool.h"

namespace skerry::cpu {

/// For float32 and float64. `bias` may be null.
void plain_conv(ThreadPool& pool, DType dtype, const ConvShape& shape, const void* x,
                const void* weights, const void* bias, void* y);

/// For floats and bytes. `indices`, which may be null, gets each maximum's flat position.
void plain_pool(ThreadPool& pool, DType dtype, Pooling pooling, Index planes, const Window& window,
                const void* x, void* y, Index* indices);

/// `y = a * b`, which is dense, for any type of number. Integers wrap around.
void plain_matmul(ThreadPool& pool, DType dtype, Index rows, Index depth, Index columns,
                  const void* a, MatrixStrides a_strides, const void* b, MatrixStrides b_strides,
                  void* y);

}  // namespace skerry::cpu
