#pragma once

#include "core/platform/thread_pool.h"
#include "quantize/model/network.h"

namespace skerry::quantization {

/// A layer's weights as symmetric integers.
struct QuantizedWeights {
  int bits = 0;
  Tensor integers;  ///< int8 or int16, in the shape of the float weights
  Floats scales;    ///< One for each channel, even if they are all the same
};

/// The sum of x xᵀ over the input patches x of a layer, which is the Hessian of its squared output
/// error by the weights of one channel. Only blocks along the diagonal are kept.
struct Hessian {
  Index block = 0;
  Floats sums;     ///< [groups][blocks][block][block], of which only the lower triangles count
  Index rows = 0;  ///< How many patches were summed
};

/// Rounds each weight to the nearest. No scale is less than its entry of `least_scales`, if given.
QuantizedWeights round_to_nearest(const LayerConstants& layer, int bits,
                                  const Constraints& constraints,
                                  std::span<const double> least_scales = {});

/// GPTQ (Frantar and others, 2022). It rounds one weight after another, and adjusts those still to
/// come so that they cancel the error, as far as their inputs are correlated.
QuantizedWeights round_by_gptq(const LayerConstants& layer, int bits,
                               const Constraints& constraints, Hessian hessian, ThreadPool& pool);

/// The floats that `weights` stand for.
Tensor dequantize(const LayerConstants& layer, const QuantizedWeights& weights);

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
