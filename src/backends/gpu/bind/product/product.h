#pragma once

// Every dense layer on the GPU is one tiled product: kernels/product has the method.

#include "backends/gpu/bind/expression/epilogue.h"
#include "core/base/geometry/matrix_batch.h"
#include "core/base/geometry/window.h"
#include "core/ops/lowered/conv.h"

namespace skerry::gpu {

/// A batch of matrices that is multiplied. Its outer axis is the one that is not summed.
struct Factor {
  /// What an axis runs over.
  enum class Axis {
    strided,  ///< Elements that lie a stride apart
    pixels,   ///< The output pixels of the product's `window`, in a channels-last image
    taps,     ///< The taps of that window, and in each the channels of one group
    weights,  ///< The same, in a filter that has ONNX's order
  };

  /// `matrices` are [outer, depth], or with `is_right` [depth, outer].
  static Factor of(std::optional<Operand> elements, const MatrixBatch& matrices, bool is_right);

  /// If there are none, the caller gives the first launch `load_a` and `load4_a`, or those of `b`.
  std::optional<Operand> elements;
  Shape batch_strides;
  Axis outer = Axis::strided;
  Axis depth = Axis::strided;
  Index outer_stride = 0;
  Index depth_stride = 0;
};

/// `a * b + bias`, for each position of `batch`.
struct Product {
  Shape batch;
  Index rows;
  Index columns;
  Index depth;
  Factor a;
  Factor b;
  MatrixBatch result;           ///< Its rows are dense
  std::optional<Operand> bias;  ///< For each column of each matrix
  std::optional<ConvShape> window;
};

/// Also describes the node. With `is_exact`, the factors are not rounded at any precision.
Launches product_launches(Binding& io, const Product& product, const Epilogue& epilogue,
                          bool is_exact = false);

/// The matrix unit that the precision asks for, if the device has it.
std::optional<MatrixTile> matrix_unit(const Binding& io);

/// Gives the kernel the operand `bias`, if there is one, and `WITH_BIAS(sum, bias)`, which adds its
/// second argument only then.
void add_bias(Launch& launch, const std::optional<Operand>& bias);

/// Adds the `splits` results in `partial`, whose rows are padded to whole quads, and finishes them.
Launch sum_splits(const Product& p, const Epilogue& epilogue, Index splits, const Operand& partial);

/// What the layer reads. If it has a prologue, this adds a launch that computes it.
ShapedOperand layer_input(const ops::Conv& op, Binding& io, Launches& launches);

/// Gives the kernel `int NAME(int position)`: where the matrix at a flat position of `batch`
/// starts.
void add_batch_start(Launch& launch, std::string_view name, const Shape& batch,
                     const Shape& strides);

/// Whether 4 divides all of them.
bool all_whole_quads(const Ints& strides);

}  // namespace skerry::gpu
