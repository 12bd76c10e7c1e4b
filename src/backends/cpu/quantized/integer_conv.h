#pragma once

// Convolution of channels-last bytes with constant 8-bit weights. A product with a weight matrix is
// the case of a 1x1 window. The sums are exact, so every method gives the same results.
//
// The dense methods use the float micro-kernel with another instruction, which multiplies 32-bit
// words: pairs of int16, or quads of bytes. The trap is that some CPUs add two products of bytes in
// 16 bits, which can saturate. Packing splits each word of weights that could do so.

#include <optional>

#include "backends/cpu/conv/indirection.h"

namespace skerry::cpu {

enum class IntegerMethod {
  pairs,      ///< Products of int16, which hold any weight less its zero point
  quads,      ///< Products of bytes
  octets,     ///< The same, eight at a time, on a CPU that multiplies small matrices
  shorts,     ///< Pairs, for an input of int16
  winograd2,  ///< F(2, 3) on pairs, for CPUs on which quads are little faster
  winograd4,  ///< F(4, 3) on pairs, for large images
  depthwise,  ///< Whole numbers in float lanes, which multiply and add exactly in one instruction
  depthwise_quads,  ///< Products of bytes, each from four lines of a window
};

/// How a dense method's input is staged.
inline Staging staging_of(IntegerMethod method) {
  switch (method) {
    case IntegerMethod::quads: return Staging::quads;
    case IntegerMethod::octets: return Staging::octets;
    case IntegerMethod::shorts: return Staging::shorts;
    default: return Staging::pairs;
  }
}

/// Weights as the model has them: by filter, channel and tap, or for a matrix perhaps by channel
/// first.
struct IntegerWeights {
  const Byte* data;
  bool is_signed;
  std::vector<Index> zeros;  ///< One for each filter
  bool channels_first = false;
};

/// One filter less its zero point, in ONNX's order.
void read_filter(const IntegerWeights& weights, Index filter, std::span<std::int16_t> out);

struct PackedIntegers {
  IntegerMethod method;
  Tensor words;

  /// Weights that are too large for one product of bytes are split over several. For each panel,
  /// these are the words of a window that are therefore multiplied again.
  std::vector<std::vector<Index>> repeats;
};

/// Whether the weights are one group's panels of bytes, with no repeated words.
inline bool has_plain_bytes(const PackedIntegers& weights, const ConvShape& shape) {
  return staging_of(weights.method) >= Staging::quads && shape.groups == 1 &&
         std::ranges::all_of(weights.repeats, &std::vector<Index>::empty);
}

/// The micro-kernel for such weights.
inline BlockedSum::Kernel byte_kernel(const KernelSet& kernels, IntegerMethod method) {
  return method == IntegerMethod::quads ? kernels.integers->multiply_quads
                                        : kernels.integers->multiply_octets;
}

/// Packs the weights for the method that should be fastest. Only that choice depends on the
/// output's size. An input of int16 `is_wide`; the caller must know that its sums fit int32.
PackedIntegers pack_weights(const KernelSet& kernels, ThreadPool& pool, const ConvShape& shape,
                            const IntegerWeights& weights, bool is_wide = false);

/// What is applied to the sums while they are in the cache.
struct IntegerEpilogue {
  const std::int32_t* bias = nullptr;
  const float* scale = nullptr;    ///< Without one, the output is int32
  const float* shift = nullptr;    ///< Needs a scale
  std::optional<ByteRange> range;  ///< Makes the output bytes; the fields below need it
  const Byte* table = nullptr;
  ByteRows residual;  ///< The `b` of `combination`; not the output itself
  Combination combination;
  Epilogue floats;  ///< Without a bias; for an output of floats
};

/// An integer convolution, blocked for one shape.
class IntegerConvolution : public WindowKernel {
 public:
  struct Operands {
    const Byte* x;  ///< Or int16, for the method `shorts`
    int zero;
    const float* weights;  ///< Packed
    IntegerEpilogue epilogue;
    void* y;
    Index y_stride;  ///< In elements
    std::byte* scratch;

    /// Asks for the weights from the last to the first, since the last call has left those in L1.
    bool backwards = false;
  };

  using WindowKernel::WindowKernel;

  virtual std::string_view name() const = 0;
  virtual void run(ThreadPool& pool, const Operands& operands) const = 0;

 protected:
  /// Turns sums into outputs.
  void write(const Operands& o, const Rescaling& how, Sums sums, Span pixels, Span columns) const;

  /// The output from that pixel and column on, as bytes whatever its type.
  static OutputBytes output(const Operands& o, Index pixel, Index column);

  /// The bias, scale and shift of the epilogue, from that column on.
  static Rescaling rescaling(const Operands& o, Index column);

  /// Applies the table, the residual and the activation to outputs that were written.
  void finish(const Operands& o, Span pixels, Span columns) const;
};

using SharedIntegerConv = std::shared_ptr<const IntegerConvolution>;

/// `shape` has two spatial axes, and is not empty.
SharedIntegerConv make_convolution(const KernelSet& kernels, const PackedIntegers& weights,
                                   const ConvShape& shape, int threads);

/// `usual`, or if enough of its taps lie in the padding, a method that skips those.
SharedIntegerConv skipping_padding(const KernelSet&, const PackedIntegers&, const ConvShape&,
                                   int threads, SharedIntegerConv usual);

SharedIntegerConv make_integer_depthwise(const KernelSet&, const ConvShape&, int threads);

SharedIntegerConv make_depthwise_quads(const KernelSet&, const ConvShape&, int threads);

SharedIntegerConv make_integer_winograd(const KernelSet&, IntegerMethod, const ConvShape&,
                                        int threads);

/// The largest of each window of channels-last bytes.
void max_pool_bytes(const KernelSet& kernels, ThreadPool& pool, Index batch, Index channels,
                    const Window& window, const Byte* x, OutputBytes y);

}  // namespace skerry::cpu
