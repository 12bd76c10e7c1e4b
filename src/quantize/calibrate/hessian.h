#pragma once

#include "quantize/calibrate/weights.h"

namespace skerry::quantization {

/// Accumulates a layer's `Hessian` over input patches that it draws from each batch.
class HessianCollector {
 public:
  /// Whether it can draw patches for this kind of layer.
  static bool suits(const Node& node, const LayerConstants& layer);

  /// `batches` is the number of calls of `add` that will follow.
  HessianCollector(const Node& node, const LayerConstants& layer, Index batches);

  void add(const Tensor& input, ThreadPool& pool);
  Hessian finish(ThreadPool& pool) &&;

 private:
  /// Copies one patch: channels lie `stride` apart, and a tap with a negative offset is padding.
  void take(const float* first, Index stride, std::span<const Index> offsets, ThreadPool& pool);
  void flush(ThreadPool& pool);

  const Node& node_;
  Shape kernel_;
  Index columns_;  ///< Over all groups
  Index per_batch_;
  Index capacity_;
  Hessian hessian_;
  Floats patches_;  ///< [capacity_][columns_]
  Index waiting_ = 0;
  double phase_ = 0;
};

}  // namespace skerry::quantization
