#pragma once

// The gradients of a two-dimensional convolution over channels-last images. Weights and their
// gradient are in the order filter, line, column, channel. Long sums are cut into chunks that
// depend on the shape alone, so results are the same at any thread count.

#include "backends/cpu/conv/indirection.h"
#include "backends/cpu/simd/gradient_kernels.h"

namespace skerry::cpu {

class ConvGradient : public WindowKernel {
 public:
  struct Operands {
    const float* source;  ///< The input for the weights' gradient, and the weights for the input's
    const float* gradient;       ///< Of the output, or of the max pool that follows it
    const std::int32_t* maxima;  ///< For each element of that pool, the pixel that it took
    float* out;
    std::byte* scratch;
  };

  using WindowKernel::WindowKernel;

  virtual void run(ThreadPool& pool, const Operands& operands) const = 0;

 protected:
  /// `out` is the sum of `chunks` arrays of `size` floats.
  void add_chunks(ThreadPool& pool, const float* totals, Index chunks, Index size,
                  float* out) const {
    pool.run_ranges(size, chunks, [&](Index begin, Index end, int) {
      kernels_.reduce_columns(Reduction::sum, {totals + begin, size}, out + begin, chunks,
                              end - begin, 1);
    });
  }
};

using SharedGradient = std::shared_ptr<const ConvGradient>;

SharedGradient make_filter_gradient(const KernelSet& kernels, const ConvShape& shape, int threads);

/// One of its methods. Null unless that takes the shape, and should be the fastest.
SharedGradient make_winograd_gradient(const KernelSet& kernels, const ConvShape& shape,
                                      int threads);

/// The gradient of the weights, or with `of_input` of the input, from that of a max pool after the
/// convolution. The pool leaves `pooled` pixels of each image. `shape` has one group.
SharedGradient make_pooled_gradient(const KernelSet& kernels, const ConvShape& shape, Index pooled,
                                    bool of_input, int threads);

}  // namespace skerry::cpu
