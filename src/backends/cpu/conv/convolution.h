#pragma once

// Two-dimensional convolution over channels-last images. A product with a weight matrix is the
// case of a 1x1 window.

#include <memory>

#include "backends/cpu/gemm/paired_sum.h"

namespace skerry::cpu {

/// How a convolution is computed, which also sets the layout of its packed weights. `bf16` is
/// `direct` with the input and the weights rounded to bfloat16, and `paired` is `direct` with a
/// `PairedSum`. Both take only one group.
enum class Method { direct, depthwise, winograd2, winograd4, bf16, paired };

/// The method that a cost model expects to be fastest. Methods round differently, so the choice
/// must not depend on the number of threads.
Method choose_method(const KernelSet& kernels, const ConvShape& shape, bool allow_bf16 = false);

/// Whether a layer whose method is `direct` should be `paired`, if its weights allow that.
bool gains_by_pairs(const KernelSet& kernels, const ConvShape& shape);

inline Panels panels_for(const KernelSet& kernels, Method method, Index filters) {
  return {kernels, filters,
          method == Method::paired ? PairKernels::panel_vectors : kernels.layers->panel_vectors};
}

/// The floats that the packed weights take. Only the channels and the kernel's size matter.
Index packed_size(const KernelSet& kernels, Method method, const ConvShape& shape);

/// `weights` may be unaligned. They are in ONNX's order, [filter, channel, line, column], or with
/// `channels_first` a matrix of [channel, filter].
void pack_weights(const KernelSet& kernels, ThreadPool& pool, Method method, const ConvShape& shape,
                  const float* weights, bool channels_first, float* packed);

/// What a direct convolution may apply to its input as it reads it, before any padding:
/// `activation(x * scale + shift)`, by channel.
struct Prologue {
  Rows scale;                    ///< One row for each image; null if there is no prologue
  const float* shift = nullptr;  ///< May be null
  Activation activation;
};

/// A kernel whose window slides over images. `shape` has two spatial axes, and is not empty.
class WindowKernel : public ThreadedKernel {
 public:
  WindowKernel(const KernelSet& kernels, const ConvShape& shape, int threads)
      : ThreadedKernel(kernels, threads), shape_(shape) {}

 protected:
  const ConvShape shape_;
  const WindowAxis down_ = shape_.window[0];
  const WindowAxis across_ = shape_.window[1];
};

class Convolution : public WindowKernel {
 public:
  struct Operands {
    const float* x;
    const float* weights;  ///< Packed
    Epilogue epilogue;
    OutputRows y;
    std::byte* scratch;
    Prologue prologue;
  };

  using WindowKernel::WindowKernel;

  virtual std::string_view name() const = 0;

  virtual void run(ThreadPool& pool, const Operands& operands) const = 0;
};

using SharedConvolution = std::shared_ptr<const Convolution>;

/// With `zero_taps`, it is a direct convolution of at most one vector of filters, which are shifted
/// copies of a few. Each copy makes one of several neighbouring pixels, and has that many zeros in
/// each of its lines. The output may then not be the memory of the residual.
SharedConvolution make_convolution(const KernelSet& kernels, Method method, const ConvShape& shape,
                                   int threads, bool with_prologue = false, Index zero_taps = 0);

/// What `make_convolution` chooses from.
SharedConvolution make_direct(const KernelSet&, Method, const ConvShape&, int threads,
                              bool with_prologue, Index zero_taps);
SharedConvolution make_sparse_taps(const KernelSet&, const ConvShape&, int threads);

SharedConvolution make_winograd(const KernelSet&, Method, const ConvShape&, int threads);

/// The output pixels along one side of a Winograd tile.
inline Index tile_side(Method method) { return method == Method::winograd4 ? 4 : 2; }

/// The inputs of a tile, which is also the number of its transformed values.
inline Index tile_points(Method method) {
  return (tile_side(method) + 2) * (tile_side(method) + 2);
}

/// The number of tiles along one axis. With a dilation of d, a tile takes every d-th pixel, and d
/// tiles interlace to cover a stretch of the axis.
inline Index tiles_along(const WindowAxis& s, Method method) {
  const Index span = tile_side(method) * s.dilation;
  return s.out / span * s.dilation + std::min(s.out % span, s.dilation);
}

inline const WinogradKernels& winograd_kernels(const KernelSet& kernels, Method method) {
  return method == Method::winograd4 ? kernels.layers->winograd4 : kernels.layers->winograd2;
}

}  // namespace skerry::cpu
