#pragma once

#include "quantize/calibrate/weights.h"

namespace skerry::quantization {

/// Sums the second moments of a layer's input, over patches drawn from each batch.
class MomentCollector {
 public:
  /// Whether the layer is of a kind that this can follow.
  static bool suits(const Node& node, const Layer& layer);

  /// `batches` is how many will be added.
  MomentCollector(const Node& node, const Layer& layer, Index batches);

  void add(const Tensor& input, ThreadPool& pool);
  Moments finish(ThreadPool& pool) &&;

 private:
  /// Copies one patch: channels lie `stride` apart, and a tap with a negative offset is padding.
  void take(const float* first, Index stride, std::span<const Index> offsets, ThreadPool& pool);
  void flush(ThreadPool& pool);

  const Node& node_;
  Shape kernel_;
  Index columns_;  ///< Over all groups
  Index per_batch_;
  Index capacity_;
  Moments moments_;
  Floats patches_;  ///< [capacity_][columns_]
  Index waiting_ = 0;
  double phase_ = 0;
};

}  // namespace skerry::quantization
