#pragma once

// The emulator's kernels, and the fixed-point arithmetic that they share. Inside a layer, all
// values are int64.

#include <functional>

#include "backends/cpu/schedule/strided_loop.h"
#include "core/base/convert.h"
#include "core/base/geometry/strides.h"
#include "core/base/runnable.h"
#include "core/platform/thread_pool.h"
#include "core/runtime/engine.h"
#include "targets/tda4vm/accelerator.h"

namespace skerry::tda4vm {

/// Integers that stand for multiples of `unit`.
struct FixedPoint {
  Tensor numbers;  ///< Absent for an operand that is computed
  double unit = 1;
};

/// A symmetrically quantized constant keeps its integers. Any other constant is scaled so that its
/// largest value has 24 bits.
FixedPoint fixed_of(const Operand& operand);

/// Rounds `reals` to integer multiples of `unit`, saturating at ±2^61.
Tensor in_units(const std::vector<double>& reals, double unit, Shape shape);

/// The unit in which the largest of `reals` is 2^`bits`.
double unit_for(const std::vector<double>& reals, int bits);

/// Turns sums in multiples of `unit` into a layer's result. It multiplies, shifts with halves
/// rounded up, and saturates to the layer's clamp and the result's type.
class Requantizer {
 public:
  Requantizer(double unit, const Layer& layer, std::size_t output = 0);

  /// `sums` may be of any type that holds whole numbers.
  Tensor operator()(const Tensor& sums, ThreadPool& pool) const;

 private:
  DType dtype_;
  Index multiplier_ = 0;
  int shift_ = 0;
  Index least_ = 0;
  Index most_ = 0;
};

/// Broadcasts two tensors of integers to `shape`, and applies `f` to each pair.
template <class F>
Tensor combine(const Tensor& a, const Tensor& b, const Shape& shape, ThreadPool& pool, const F& f) {
  const Tensor left = converted(a, DType::i64);
  const Tensor right = converted(b, DType::i64);
  Tensor result(DType::i64, shape);
  const Index* x = left.values<Index>().data();
  const Index* y = right.values<Index>().data();
  Index* z = result.values<Index>().data();
  const cpu::StridedLoop loop(shape, {broadcast_strides(a.shape(), shape),
                                      broadcast_strides(b.shape(), shape), strides_of(shape)});
  loop.run(pool, [&](const cpu::StridedLoop::Block& block) {
    const auto [start, stride, step, rows, columns] = block;
    for (Index r = 0; r < rows; ++r) {
      for (Index c = 0; c < columns; ++c) {
        z[start[2] + r * stride[2] + c * step[2]] =
            f(x[start[0] + r * stride[0] + c * step[0]], y[start[1] + r * stride[1] + c * step[1]]);
      }
    }
  });
  return result;
}

/// The shape in which `count` numbers broadcast along axis 1 of a tensor of that rank.
Shape per_channel(Index count, int rank);

/// Runs one ONNX operator on the CPU engine, on the calling thread. The operator sees the raw
/// integers and ignores their scales.
class SingleOp {
 public:
  SingleOp(const OpType& op, Attributes attributes, const std::vector<Operand>& inputs,
           int outputs = 1);

  /// `inputs` must reach as far as the last input that is not constant. Each is converted to the
  /// type that the operator was built for.
  Tensors operator()(std::span<const Tensor> inputs) const;

 private:
  std::vector<std::pair<std::size_t, DType>> computed_;
  std::shared_ptr<const Engine> engine_;
};

/// The same integers in another element type, without their scale.
Operand retyped(Operand operand, DType dtype);

// Each function below makes the emulator's kernel for one kind of layer. The layer must be within
// the limits.

/// Takes a tensor for each of the layer's inputs, including constants, and returns its outputs.
using LayerKernel = std::function<Tensors(std::span<const Tensor> inputs, ThreadPool& pool)>;

LayerKernel product(const Layer& layer);

LayerKernel binary(const Layer& layer);  ///< Add, Sub, Mul, Div and Max
LayerKernel table(const Layer& layer);   ///< Any function of one number
LayerKernel clamp(const Layer& layer);   ///< Relu, Clip and Identity
LayerKernel prelu(const Layer& layer);

LayerKernel average(const Layer& layer);
LayerKernel softmax(const Layer& layer);
LayerKernel batch_normalization(const Layer& layer);
LayerKernel normalization(const Layer& layer);  ///< Instance and layer normalization

LayerKernel selection(const Layer& layer);      ///< Ops that only pick from their input
LayerKernel concatenation(const Layer& layer);  ///< Concat and Pad
LayerKernel resize(const Layer& layer);

}  // namespace skerry::tda4vm
