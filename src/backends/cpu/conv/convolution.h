#pragma once

// Two-dimensional convolution over channels-last images. A product with a weight matrix is the
// case of a 1x1 window.

#include <memory>

#include "backends/cpu/gemm/point_products.h"

namespace skerry::cpu {

/// How a convolution is computed. `bf16` is `direct` with the input and the weights rounded to
/// bfloat16, and the last two are Winograd's along one axis, at stride 1 and 2. Those three take
/// only one group.
enum class Method { direct, depthwise, winograd2, winograd4, bf16, line, strided_line };

inline bool is_line(Method method) { return method >= Method::line; }

inline bool is_winograd(Method method) {
  return method == Method::winograd2 || method == Method::winograd4 || is_line(method);
}

/// What sets the layout of a layer's packed weights.
struct Packing {
  Packing(Method method, bool is_paired = false) : method(method), is_paired(is_paired) {}

  Method method;
  bool is_paired;  ///< Its products are a `PairedSum`, which takes one group of floats
  Storage storage = Storage::f32;  ///< Only `narrowed` gives another
};

/// The method that a cost model expects to be fastest. Methods round differently, so the choice
/// must not depend on the number of threads. A line method packs two copies of the weights, which
/// takes a while.
Method choose_method(const KernelSet& kernels, const ConvShape& shape, bool allow_bf16 = false,
                     bool allow_line = false);

/// Whether a layer should be paired, if its weights allow that. Unless they `are_constant`, each
/// run balances them again.
bool gains_by_pairs(const KernelSet& kernels, Method method, const ConvShape& shape,
                    bool are_constant);

/// The floats that the packed weights take. Only the channels and the kernel's size matter.
Index packed_size(const KernelSet& kernels, Packing packing, const ConvShape& shape);

/// `weights` may be unaligned. They are in ONNX's order, [filter, channel, line, column], or with
/// `channels_first` a matrix of [channel, filter]. False if they are paired but do not suit that.
bool pack_weights(const KernelSet& kernels, ThreadPool& pool, Packing packing,
                  const ConvShape& shape, const float* weights, bool channels_first, float* packed);

/// The packed weights of a direct product in 16 bits, if those hold each of them exactly, as they
/// do for a model that was trained or saved so. It then sets the `packing`'s storage.
std::optional<Tensor> narrowed(const KernelSet& kernels, Packing& packing, const ConvShape& shape,
                               const Tensor& packed);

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
    float* line_means = nullptr;  ///< If set, a depthwise layer gives each line's mean, by channel
  };

  using WindowKernel::WindowKernel;

  virtual std::string_view name() const = 0;

  virtual void run(ThreadPool& pool, const Operands& operands) const = 0;

  /// The axis along which `run_lines` cuts an image: the first, unless the image is one line.
  int band_axis() const {
    return down_.size == 1 && down_.out == 1 && reach(down_) == 1 && down_.pad_begin == 0 ? 1 : 0;
  }

  /// `unit` is 0 if the kernel has no `run_lines`.
  struct Bands {
    WindowAxis window;
    Index unit;
  };
  virtual Bands bands() const { return {{}, 0}; }

  /// For a kernel of one thread: computes some lines of that axis, as `Slicing` says.
  virtual void run_lines(ThreadPool& /*pool*/, const Operands& /*operands*/, Span /*lines*/) const {
  }
};

using SharedConvolution = std::shared_ptr<const Convolution>;

/// With `zero_taps`, it is a direct convolution of at most one vector of filters, which are shifted
/// copies of a few. Each copy makes one of several neighbouring pixels, and has that many zeros in
/// each of its lines. The output may then not be the memory of the residual.
SharedConvolution make_convolution(const KernelSet& kernels, Packing packing,
                                   const ConvShape& shape, int threads, bool with_prologue = false,
                                   Index zero_taps = 0);

/// What `make_convolution` chooses from.
SharedConvolution make_direct(const KernelSet&, Packing, const ConvShape&, int threads,
                              bool with_prologue, Index zero_taps);
SharedConvolution make_depthwise(const KernelSet&, const ConvShape&, int threads);
SharedConvolution make_sparse_taps(const KernelSet&, const ConvShape&, int threads);

SharedConvolution make_winograd(const KernelSet&, Packing, const ConvShape&, int threads);
SharedConvolution make_line_winograd(const KernelSet&, Packing, const ConvShape&, int threads);

/// How a line method cuts a window. It depends only on the channels and the kernel's size.
struct LineScheme {
  LineScheme(Method method, const ConvShape& shape);

  int axis;  ///< The one that is transformed
  Index stride;
  Index side;   ///< Outputs of a tile
  Index parts;  ///< Short windows that add up to the whole
  Index depth;  ///< Of each point's product
};

/// Transforms one panel of that many `columns`, as the direct method packs it.
void pack_line_points(const KernelSet& kernels, const LineScheme& scheme, const ConvShape& shape,
                      Index columns, const float* direct, OutputRows points);

/// The output pixels along one side of a Winograd tile.
inline Index tile_side(Method method) { return method == Method::winograd4 ? 4 : 2; }

/// The inputs of a tile, which is also the number of its transformed values.
inline Index tile_points(Method method) {
  return (tile_side(method) + 2) * (tile_side(method) + 2);
}

/// The number of tiles along one axis. With a dilation of d, a tile takes every d-th pixel, and d
/// tiles interlace to cover a stretch of the axis.
inline Index tiles_along(const WindowAxis& s, Index side) {
  const Index span = side * s.dilation;
  return s.out / span * s.dilation + std::min(s.out % span, s.dilation);
}

inline const WinogradKernels& winograd_kernels(const KernelSet& kernels, Method method) {
  return method == Method::winograd4 ? kernels.layers->winograd4 : kernels.layers->winograd2;
}

}  // namespace skerry::cpu
