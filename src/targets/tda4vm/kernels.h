#pragma once

// Each function here makes the emulator's kernel for one kind of layer. The layer must be within
// the limits.

#include <functional>

#include "core/base/runnable.h"
#include "core/platform/thread_pool.h"
#include "targets/tda4vm/limits.h"

namespace skerry::tda4vm {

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
